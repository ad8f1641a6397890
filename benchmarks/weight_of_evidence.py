"""The AUC of optbinning's scorecard on each TRAIN TEST pair of CSV files, whose label is the column `good`.

It runs in an environment of its own, which needs only optbinning: see scorecard.py.
"""

import sys

import pandas as pd
from optbinning import BinningProcess
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

for paths in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    train, test = (pd.read_csv(path) for path in paths)
    y_train, y_test = train.pop("good"), test.pop("good")
    words = [name for name in train if not pd.api.types.is_numeric_dtype(train[name])]
    train, test = (table.astype(dict.fromkeys(words, object)) for table in (train, test))
    binning = BinningProcess(list(train), categorical_variables=words)
    # Gaps get their own weight of evidence, where the default would give them none.
    evidence = binning.fit(train, y_train).transform(train, metric_missing="empirical")
    model = LogisticRegression(max_iter=1000).fit(evidence, y_train)
    print(roc_auc_score(y_test, model.decision_function(binning.transform(test, metric_missing="empirical"))))
