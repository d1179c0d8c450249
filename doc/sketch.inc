The default solver sees the rows through a *sketch*: at most ``budget_unlabeled``
prototypes for the unlabeled rows, and ``budget_labeled`` (at least one a class) for the
labeled ones. A prototype has the weight, the mean and the spread of its rows, which are all
of one class. Rows within a budget are their own prototypes. Sketches merge, so ``fit``, a
stream and Dask share one method.

Clustering
    Rows past a budget go through three steps of k-means, of which only the last reads
    every row. A row whose squared distance to its centre is over 25 times the median is
    clustered apart, so that it cannot drag a mean off the data.

Merging
    Two sketches are joined, and Ward's rule merges the pairs that add least variance until
    the budget holds. By itself that rule keeps every far row and merges the data, so the
    distances between isolated prototypes are capped, and far rows merge with each other. Each class keeps
    its weight, mean and variance.

Exemplars
    Means lie further from the boundary than their rows, so an SVM trained on them gets
    worse as a stream grows. Past its budget, each labeled prototype therefore keeps four of
    its rows, drawn by weight. Where the rows are gone, in a stream or on Dask, the hinge
    loss reads this stratified sample.

Cleaning
    Before a solve, near-copies become one row, as they would fill each other's lists of
    neighbours. These are rows of one class within 3% of the median distance to a 50th
    neighbour, if there are clearly more such pairs than chance gives. Then unlabeled *junk* is
    left out: prototypes whose squared distance to others, or spread, is over 25 times
    what nine tenths of the weight stay within. A tight cluster stays however far it is, and
    so do scattered rows if most labels of some class are as scattered. No label is dropped.

The sketch has these limits:

- A stream's hinge sees at most ``4 * budget_labeled`` rows, where ``fit`` sees all. These
  exemplars take four times the memory of the
  labeled centres.
- Junk is recognised while it is under a tenth of the unlabeled weight and is scattered.
  It can still hold far more than its share of a stream's prototypes: up to half, when it
  comes first.
- Copies with more noise than the radius above count as separate rows.
- Data with at least 1,000 features and at most 5% nonzeros stays sparse, and empty columns
  cost nothing. A mean then keeps its 512 largest entries, or as many as its longest row
  has, and the rest counts as spread. Other sparse data is made dense, one block at a time.
