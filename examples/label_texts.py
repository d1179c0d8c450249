"""
Label a CSV file of texts in the terminal
=========================================

Shows the texts that are most worth labelling, and takes the labels that you type::

    python examples/label_texts.py examples/tickets.csv --column text

Each answer is saved at once in ``tickets.answers.jsonl``, from which the same command
resumes. When you stop, it writes ``tickets.labeled.csv``, with labels and predictions,
and ``tickets.model.pkl``, which predicts from raw text. Without a clone, run
``python -m skadanorm.labeling``. :doc:`/terminal` has the commands and the options.
"""

from skadanorm.labeling.__main__ import main

if __name__ == "__main__":
    main()
