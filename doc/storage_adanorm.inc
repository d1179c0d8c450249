By ``predictor``, the scores are ``X[:, columns] @ coef.T + intercept``, and ``loss`` says how they
become probabilities. ``columns`` is None for all ``n_features``, and ``intercept`` is None if only
``coef_`` was assigned. ``center`` is what a missing cell counts as. If it is None, missing cells are
refused, unless ``resume`` has a true ``scaling.standardize``.

``resume`` is absent in a compact model, and empty if the coefficients were assigned and never trained.
It has its own ``columns``, and four records. ``weights`` and ``steps`` hold the ``Iterate`` of
``_adanorm/kernel/iterate.py``, while ``rows`` and ``scaling`` hold mainly the ``Statistics`` and the
``Scaling`` of ``_adanorm/kernel/scaling.py``. ``_adanorm/records.py`` gives each field's stored name.
``steps.alpha`` is the penalty that ``"auto"`` stands for. ``rows.pairs`` and ``rows.run`` are None in a
model from before format 4, which then neither looks for two-valued columns nor discounts bursts.
Where the predictor differs from the model that these describe, training goes on from the predictor.
