The :doc:`widget <widget>` and the :doc:`terminal <terminal>` keep answers in a text file, which
every later release reads. It is UTF-8, with one JSON object on each line. Lines are only ever
appended, and take effect in their order, so a row's last answer counts.

.. code-block:: json

   {"format": "skadanorm answers", "version": 1}
   {"action": "label", "label": "billing", "text": "I was charged twice.", "row": 0, "key": "a4c11f987c5120ec", "time": "2026-12-27T11:30:00Z"}
   {"action": "rename", "old": "billing", "new": "payments", "time": "2026-12-27T11:30:09Z"}

The first line names the format, and a later version is refused. That line may occur again, so two
files can be joined with ``cat``. Every other line has an ``action``:

``label``, with ``key`` and ``label``
    The row has this label: a string, a number or a boolean.
``confirm``, with ``key`` and ``label``
    The same, and the user has checked it.
``skip``, with ``key``
    The row has no label, and is not to be suggested.
``clear``, with ``key``
    The row has no answer, as after an undo.
``rename``, with ``old`` and ``new``
    The rows that have the label ``old`` at this point get ``new``.
``audit``, with ``keys`` and ``pool``
    An audit drew these rows, in this order. ``pool`` is the digest of all rows' keys, sorted
    and joined by spaces. The audit is resumed only if it still matches.
``export``
    The terminal wrote its table here, so what differs in that table is an edit.

An answer's line has ``search`` if a search for that class offered the row. ``text`` (the row's
first 120 characters), ``row`` (its position at the time) and ``time`` (UTC) are only for people.
A line that cannot be read is passed over, and its number is shown to the user. Answers to rows that
the pool lacks are ignored, but a file that holds only such answers is refused.

A row's ``key`` is the *digest* of what it shows: the first 16 hexadecimal digits of the SHA-256
of the bytes below. Among equal rows, the second's key ends in ``-2``, and so on.

A text
    Its UTF-8, in the normal form NFC, stripped, with each run of white space as one space.
A frame's row, or a dict
    Python's ``json.dumps`` of the sorted pairs of column name and cell. Names are strings, and each
    cell is a text as above. A missing cell is empty, a whole number has no decimals, and other
    numbers have 12 significant digits. A list's columns are named "0", "1" and so on.
An image
    Its pixels, as little-endian float32 in C order.
A path
    The path as it was given, with forward slashes.
