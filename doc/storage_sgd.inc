The stochastic solver's record has the fields below. ``outputs`` is 1 for two classes, and
otherwise the number of classes. A code is a position in ``classes_``, or -1 for no label.

.. list-table::
   :header-rows: 1

   * - Field
     - Type
     - Meaning
   * - ``seed``
     - int
     - The key of all random draws.
   * - ``gamma``, ``C``, ``C_graph``
     - float
     - Their values in the last call that took a step, and 0 before it.
   * - ``n_steps``, ``n_default_steps``
     - int
     - The steps taken, and those that ``max_iter=None`` would have taken.
   * - ``elapsed``, ``averaged_weight``
     - float
     - Sums over the iterates: of their weight in the average times :math:`CL/t`, and of
       that weight alone.
   * - ``class_totals``
     - float64 (classes,)
     - Each class's summed sample weights.
   * - ``recent_scores``, ``recent_codes``
     - float64 (n, outputs), int32 (n,)
     - The last labeled rows drawn, to which probabilities are fitted.
   * - ``labeled``, ``unlabeled``
     - record
     - The support vectors under each budget, with the next three fields.
   * - ``vectors``
     - matrix (n, features)
     - The vectors, oldest first.
   * - ``coef``
     - float64 (4, outputs, n)
     - The sum of the updates; the sum of each update times ``elapsed`` when it was made;
       and both again, without what departing vectors left. The model's coefficients are
       ``(elapsed * coef[0] - coef[1]) / averaged_weight``.
   * - ``packed_factor``
     - float64 (m (m + 1) / 2,)
     - The upper Cholesky factor of the first m vectors' ridged Gram matrix, row by row,
       with its diagonal inverted. It may be empty.
   * - ``past_labeled``, ``past_unlabeled``
     - record
     - Priority samples of past rows, with the remaining fields.
   * - ``vectors``, ``codes``, ``weights``, ``priorities``
     - matrix (n, features), int32 (n,), float64 (n,), float64 (n,)
     - The rows kept. A priority is the sample weight over a uniform random number.
   * - ``threshold``, ``n_seen``
     - float, int
     - The highest priority that was left out, and the number of rows offered.
