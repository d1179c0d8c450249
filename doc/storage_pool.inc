A :class:`~skadanorm.labeling.LabelPool` holds ``estimator``, an unfitted
``BudgetedS3VMClassifier`` that has only seen the features' names and number; ``seed``, an
integer; and four records. Its model is not stored, but solved again when it is next read.

.. list-table::
   :header-rows: 1

   * - Key
     - Type
     - Meaning
   * - ``index.X``
     - matrix, float32 or float64, (rows, features)
     - The pool's rows.
   * - ``index.columns``
     - record or None
     - With ``metric="learned"``, the summary of the columns, as in an S3VM.
   * - ``index.prototypes``
     - record
     - All rows as prototypes, like a sketch's ``unlabeled``.
   * - ``index.anchors``
     - record
     - The same without junk and near-copies.
   * - ``cells.anchors``
     - int32, (rows,)
     - Each row's nearest anchor.
   * - ``cells.isolations``
     - float64, (rows,)
     - Its squared distance from other rows, where 1 is usual at the data's edge.
   * - ``cells.originals``
     - int64, (rows,)
     - The first row that is equal to it.
   * - ``answers.rows``
     - int64, (labeled,)
     - The labeled rows, sorted.
   * - ``answers.labels``
     - any, (labeled,)
     - Their labels.
   * - ``answers.skipped``
     - int64, (skipped,)
     - The skipped rows, sorted.
   * - ``answers.confirmed``
     - int64, (confirmed,)
     - The rows whose labels are known to be right, sorted.
   * - ``answers.marks_by_missing``
     - bool
     - Whether the ``y`` that started the pool had missing values.
   * - ``audits.rows``
     - int64, (drawn,)
     - The rows that audits drew.
   * - ``audits.predictions``
     - object, (drawn,)
     - The label that the model gave each when it was drawn.
   * - ``audits.n_chosen``
     - int64, (drawn,)
     - How many labels that model had, not counting audited ones.
