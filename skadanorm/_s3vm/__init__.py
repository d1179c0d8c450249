"""The budgeted semi-supervised SVM."""
