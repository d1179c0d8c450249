A :class:`~skadanorm.labeling.LabelPool` holds an unfitted S3VM as ``estimator``, a ``seed``, and the
records below. Its current model is not stored, but solved again when it is next read.

.. list-table::
   :header-rows: 1

   * - Key
     - Meaning
   * - ``index.X``
     - The rows, as a matrix.
   * - ``index.columns``
     - The learned metric's quantiles, or None.
   * - ``index.prototypes``
     - All rows in groups, as in a sketch.
   * - ``index.anchors``
     - The same without junk and near-copies.
   * - ``index.n_sketched``
     - The number of rows when all were last sketched at once.
   * - ``cells.anchors``
     - Each row's nearest anchor.
   * - ``cells.isolations``
     - Its squared distance from other rows; 1 at the data's edge.
   * - ``cells.keys``
     - A number that equal rows share.
   * - ``encoder.steps``
     - A Pipeline's fitted transformers, with their names.
   * - ``encoder.last_name``
     - The name of its last step, or None.
   * - ``encoder.options``
     - Its other parameters.
   * - ``guesses.values``
     - The distinct guesses, as they were given.
   * - ``guesses.of_rows``
     - Each row's place among them, or -1.
   * - ``guesses.blanks``
     - The texts that mean no guess.
   * - ``log.events``
     - Tuples of action, rows, value, facts and step, as in :ref:`a file of answers <answers_file>`.
   * - ``log.sizes``
     - The number of rows at first, and after each ``extend``.
   * - ``log.marks_by_missing``
     - Whether the first ``y`` had missing values.
   * - ``log.texts``
     - A number that equal texts share, or None.
   * - ``log.subjects``
     - The frozen models of the last audit and of the reported one, each with the audit's name.

A subject's record has the fields of ``Subject`` in ``labeling/_audit.py``. An
:class:`~skadanorm.labeling.AuditReport` holds the attributes that ``labeling/_report.py`` lists, with up
to 5,000 of the pool's rows, and a :class:`~skadanorm.labeling.RenamedClassifier` its two parameters.
