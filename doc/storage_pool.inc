A :class:`~skadanorm.labeling.LabelPool` holds ``estimator``, an unfitted
``BudgetedS3VMClassifier`` that has only seen the features' names and number; ``seed``, an
integer; and the records below. Its current model is not stored, but solved again when it is next
read. An audit's model is stored.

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
   * - ``index.n_sketched``
     - int
     - The number of rows when all were last sketched at once.
   * - ``cells.anchors``
     - int32, (rows,)
     - Each row's nearest anchor.
   * - ``cells.isolations``
     - float64, (rows,)
     - Its squared distance from other rows, where 1 is usual at the data's edge.
   * - ``cells.keys``
     - float64, (rows,)
     - A number that equal rows share.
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
   * - ``encoder.steps``
     - list of (name, transformer)
     - A Pipeline's fitted transformers, which follow their own library's rules for pickles.
   * - ``encoder.last_name``
     - str or None
     - The name of its last step; None without a Pipeline.
   * - ``history.rows``
     - int64, (answered,)
     - The rows answered since the pool was made or last extended, in that order.
   * - ``history.is_evidence``
     - bool, (answered,)
     - Whether a search or an audit offered the row, and it was answered in its turn.
   * - ``history.sought``
     - object, (answered,)
     - The label that such a search was for, or None.
   * - ``history.offers``
     - list of records
     - The batches that are not fully answered: their ``rows``, and the label ``sought``, which
       is None for an audit.
   * - ``audits.latest``
     - record or None
     - The latest audit.
   * - ``audits.earlier``
     - record or None
     - The audit that stands until the latest has a label.

An audit holds its frozen ``estimator``; ``names``, today's label for each of that model's classes;
the model's ``n_labels``; the pool's ``n_rows`` at the time, and the rows ``excluded`` as labeled or
skipped; the rows ``drawn``, in order; and ``is_closed``, which is true once other rows have been
answered or added. Format 2 (release 0.2) kept no model. Its audits have None as ``estimator``, and hold the drawn
rows' ``predictions`` instead, as positions in ``names``.

An :class:`~skadanorm.labeling.AuditReport` holds its public attributes; ``_confidences``, the
largest probability of each row that it speaks for, ascending; ``_audited``, those of the audited
rows, descending; ``_is_wrong``, in that order; and ``_goes_on``, whether a draw would add to its
audit. A :class:`~skadanorm.labeling.RenamedClassifier` holds its two parameters.
