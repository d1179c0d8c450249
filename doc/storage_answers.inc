The :doc:`widget <widget>` and the :doc:`terminal <terminal>` keep a pool's log in a text file, which
every later release reads. It is UTF-8, with one JSON object on each line. Lines are only ever
appended, and take effect in their order. An answer is on the disk before the next row is shown.

.. code-block:: json

   {"format": "skadanorm answers", "version": 2}
   {"action": "label", "label": "billing", "text": "I was charged twice.", "row": 0, "key": "a4c11f987c5120ec", "step": "3f9c01d27be4", "time": "2026-12-27T11:30:00Z"}

The first line names the format, and a later version is refused. Every other line has an ``action``,
and a ``step`` that the lines of one call share. ``text``, ``row`` and ``time`` are only for people.

``label`` or ``confirm``, with ``key`` and ``label``
    The row has this string, number or boolean as its label; ``confirm`` if the user has checked it.
``skip`` or ``clear``, with ``key``
    The row is not to be suggested, or has no answer any more.
``rename``, with ``names``
    In each pair of classes, the first becomes the second. Other classes that only guesses have
    are paired with themselves.
``search``, with ``label`` and ``keys``
    A search for that class offered these rows.
``audit``, with ``keys``, ``seed``, ``sizes``, ``has_guesses`` and ``witnesses``
    An audit began with these rows. The lines before it, the seed and the pool's sizes give its
    model, and ``witnesses`` are that model's largest probabilities on these rows.
``draw`` with ``keys``, or ``end``; both with ``of``
    The audit of that step drew more rows, or gave up its unanswered ones.
``undo``, with ``of``
    The lines of that step have no effect.
``join``, with ``parts``
    So many of the last parts, described below, are one from here on.
``export``
    The terminal wrote its table here, so what differs in that table is an edit.

Searches and audits have ``n_rows`` and ``pool``, the digest of all keys then, sorted and joined by
spaces. An audit counts while those are the pool's first rows, and a search while they are all of them.

Files can be joined with ``cat``. Each header begins a *part*, whose renames act on its own answers. A
later part's answer wins, but a skip replaces no label. Unreadable lines are reported and passed over.
Answers to rows that the pool lacks are ignored, but a file with no others is refused.

Version 1 has no steps. Its ``rename`` has ``old`` and ``new``, and an answer names its ``search``. An
``audit`` line adds to the last audit, unless other rows were answered since, or that one is finished
and the labels have doubled.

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
