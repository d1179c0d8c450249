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
   * - ``answers.rows``
     - The labeled rows, sorted.
   * - ``answers.labels``
     - Their labels.
   * - ``answers.skipped``
     - The skipped rows, sorted.
   * - ``answers.confirmed``
     - The rows with confirmed labels, sorted.
   * - ``answers.marks_by_missing``
     - Whether the first ``y`` had missing values.
   * - ``encoder.steps``
     - A Pipeline's fitted transformers, with their names.
   * - ``encoder.last_name``
     - The name of its last step, or None.
   * - ``history.rows``
     - The rows answered since the pool was made or extended, in order.
   * - ``history.is_evidence``
     - Whether each was offered by a search or an audit, and answered in its turn.
   * - ``history.sought``
     - The label that such a search was for, or None.
   * - ``history.offers``
     - The offered batches that are not fully answered.
   * - ``audits.latest``
     - The latest audit, or None.
   * - ``audits.earlier``
     - The audit that stands until the latest has a label, or None.

An audit's record joins the fields of ``Audit`` and ``Subject`` in ``labeling/_audit.py``, including
the frozen model. An :class:`~skadanorm.labeling.AuditReport` holds the attributes that
``labeling/_report.py`` lists, and a :class:`~skadanorm.labeling.RenamedClassifier` its two parameters.
