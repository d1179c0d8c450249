A *sketch* record has the keys ``labeled`` and ``unlabeled``. Each holds n prototypes:

.. list-table::
   :header-rows: 1

   * - Key
     - Type
     - Meaning
   * - ``centers``
     - matrix, float64, (n, features)
     - The weighted mean of each prototype's rows.
   * - ``weights``
     - float64, (n,)
     - The sum of their sample weights.
   * - ``spreads``
     - float64, (n,)
     - Their mean squared distance from the centre; 0 for a single row.
   * - ``codes``
     - int32, (n,)
     - The position of their class in ``classes_``; -1 if they are unlabeled.
   * - ``exemplars``
     - matrix, float64, (4 n, features), or None
     - Four of its rows for each prototype in turn, perhaps with repeats; each stands for a
       quarter of its weight. None if the centres stand in for them: for unlabeled rows,
       for labeled rows that never passed their budget, and in a sketch from format 1.
