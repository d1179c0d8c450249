The default solver's memory is a *sketch*: ``labeled`` and ``unlabeled`` groups of rows, as
``Prototypes`` in ``_s3vm/sketch/prototypes.py``. Their ``codes`` are positions in ``classes_``, or -1
for no label. ``exemplars`` holds four real rows for each group. It is None where the centres stand
in: for unlabeled rows, for labeled rows within their budget, and in a sketch from format 1.
