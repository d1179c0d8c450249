The :doc:`widget <widget>` and the :doc:`terminal <terminal>` keep answers in a text file, which
every later release reads. It is UTF-8, with one JSON object on each line. Lines are only ever
appended, and they take effect in their order, so a row's last line is the one that counts.

.. code-block:: json

   {"format": "skadanorm answers", "version": 1}
   {"action": "label", "label": "billing", "text": "I was charged twice.", "row": 0, "key": "a4c11f987c5120ec", "time": "2026-12-27T11:30:00Z"}
   {"action": "rename", "old": "billing", "new": "payments", "time": "2026-12-27T11:30:09Z"}

The first line names the format. A later version is refused with a message that says to upgrade.
The line may occur again, so two files can be joined with ``cat``. Every other line has an
``action``:

.. list-table::
   :header-rows: 1

   * - ``action``
     - Fields
     - Meaning
   * - ``label``
     - ``key``, ``label``
     - The row has this label: a string, a number or a boolean.
   * - ``confirm``
     - ``key``, ``label``
     - The same, and the user has checked it, as by ``pool.confirm``.
   * - ``skip``
     - ``key``
     - The row has no label, and is not to be suggested.
   * - ``clear``
     - ``key``
     - The row has no answer, as after an undo.
   * - ``rename``
     - ``old``, ``new``
     - The rows that have the label ``old`` at this point get ``new``.
   * - ``audit``
     - ``keys``, ``pool``
     - An audit drew these rows, in this order. ``pool`` is the digest of all rows' keys, sorted
       and joined by spaces; the audit is resumed only if it still matches.
   * - ``export``
     -
     - The terminal wrote its table here, so what differs in that table is an edit.

An answer's line has ``search`` if a search for that class offered the row. ``text`` (the row's
first 120 characters), ``row`` (its position at the time) and ``time`` (UTC) are for people, and
are not read. A line that cannot be read is passed over, and its number is shown to the user.

A row's ``key`` is the *digest* of what it shows: the first 16 hexadecimal digits of the SHA-256
of the bytes below. Among equal rows, the second's key ends in ``-2``, and so on.

.. list-table::
   :header-rows: 1

   * - Row
     - Bytes
   * - A text
     - Its UTF-8, in the normal form NFC, stripped, with each run of white space as one space.
   * - A frame's row, or a dict
     - Python's ``json.dumps`` of the sorted pairs of column name and cell, each cell as such a
       text. A missing cell is empty, a whole number has no decimals, and other numbers have 12
       significant digits. A list's columns are named 0, 1 and so on.
   * - An image
     - Its pixels, as little-endian float32 in C order.
   * - A path
     - The path as it was given, with forward slashes.
