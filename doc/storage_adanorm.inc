Below, ``scores`` is 1 for two classes, and otherwise the number of classes. ``columns``
lists the features that the arrays beside it describe, one *slot* each; None stands for all
features in their order. A *matrix* is an array or a CSR record.

.. list-table:: ``predictor``
   :header-rows: 1

   * - Field
     - Type
     - Meaning
   * - ``n_features``, ``columns``
     - int; int32 or int64 (slots,), or None
     - Features that are not listed have a coefficient of zero.
   * - ``coef``
     - float64 or float32 matrix (scores, slots)
     - With ``intercept``, the scores are ``X[:, columns] @ coef.T + intercept``.
   * - ``center``
     - matrix (1, slots), or None
     - What a missing cell counts as. With None, missing cells are refused, unless ``resume``
       has a true ``scaling.standardize``.
   * - ``intercept``
     - float64 (scores,)
     - None if only ``coef_`` was assigned.
   * - ``loss``
     - str
     - The probabilities are the softmax of the scores, doubled for ``"exponential"``. With
       two classes, the first scores zero.

``resume`` is absent after ``compact()``, and empty if the coefficients were assigned and
never trained. It has its own ``columns``; ``warned``, the topics that the stream has been
warned of; ``is_averaged``, whether the model was the average; and four records. Where the
predictor differs from the model that they describe, training goes on from the predictor.

.. list-table:: ``resume``
   :header-rows: 1

   * - Field
     - Type
     - Meaning
   * - ``weights.table``
     - float64 (slots, 2, scores)
     - Two halves V and U, in scaled coordinates. The iterate is
       ``soft(a * V + s * mean, t)`` and its average ``soft(b * U + c * V + s' * mean, t')``,
       where ``soft`` moves a value towards zero by its second argument.
   * - ``weights.factors``, ``weights.thresholds``
     - lists of float
     - ``[a, b, c]`` and ``[t, t']``.
   * - ``weights.mean_terms``
     - float64 (4, scores)
     - ``s``, ``s'``, and the products of ``mean`` with V and with the average.
   * - ``weights.intercepts``
     - float64 (4, scores)
     - Of the iterate, of the average, of the starting point; the average's correction.
   * - ``weights.offset``
     - float64 (slots, scores), or None
     - Assigned coefficients that stay fixed beside the iterate, in the units of X.
   * - ``steps.count``, ``steps.averaged``, ``steps.seed``
     - int
     - All steps; those since the average began, where a block counts as its rows; the key
       of the noise.
   * - ``steps.square_sum``, ``steps.head_start``, ``steps.distance``
     - float
     - :math:`S`; what an assigned model adds to it, in squared row norms; the distance
       travelled.
   * - ``steps.norms``, ``steps.measured_at``
     - list of float; int
     - The iterate's squared L2 norm and its L1 norm; under an L1 penalty, the step at which
       they were found.
   * - ``steps.average_lag``
     - float
     - With a half-life, the average's recent loss less the iterate's. If it is positive,
       the model is the iterate.
   * - ``rows.count``, ``rows.weight_unit``, ``rows.class_totals``
     - int; float; float64 (classes,)
     - The rows seen; the sample weight that counts as 1; each class's weight.
   * - ``rows.class_rates``, ``rows.class_rates_count``
     - float64 (4, classes), or None; int
     - Each class's total weight, and the recent means of its weight, of its predicted
       probability, and of what its own rows lacked of probability 1; the rows counted.
   * - ``rows.plain_moments``
     - float64 (slots, 3), or None
     - The weight, mean and summed squared deviation of a column's nonzero values.
   * - ``rows.robust_moments``
     - seven matrices (1, slots), or None
     - Those three with wild values pulled in, for the full blocks of 16 values and for the
       values since; and the number of values.
   * - ``rows.flaws``
     - matrix (8, slots), or None
     - With ``standardize``: the weight of the rows in which the cell was missing; that of the
       rows which its wild values, or a move to a new level, spoiled; 1 if the column is therefore left out of the
       predictor; the count, mean and summed squared deviation of the latest run of wild
       values; the row number and the class of the last one.
   * - ``rows.norm_moments``, ``rows.square_total``
     - float64 (1, 7), or None; float
     - Without ``standardize``: those seven for the rows' norms; their plain sum of squares.
   * - ``scaling.standardize``, ``scaling.chosen_at``
     - bool or str; int
     - The kind of scaling, and the number of rows that it was chosen from.
   * - ``scaling.center``, ``scaling.scale``
     - matrix (1, slots); float64 (slots,); or None
     - A row enters a step as ``(x - center) * scale``.
   * - ``scaling.largest_lazy_mean``, ``scaling.lazy_square``
     - float
     - ``mean`` is ``center * scale`` where its size is at most this, and else zero; its
       squared norm.
   * - ``scaling.constant``, ``scaling.row_square``
     - float
     - The intercept's feature, or 0; the mean squared norm of a scaled row.
   * - ``scaling.class_factors``
     - float64 (classes,)
     - The class weights in force.
   * - ``scaling.new_column``
     - list of float
     - With ``"robust"``: the gain and the typical unit from which a new column gets its scale.
