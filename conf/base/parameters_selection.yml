# select_features
compare: false       # every method with all seven classifiers; needs the extra `studies`
classifiers: null    # any of forest+svm+tree+network+boosting+bayes+xgboost
folds: 10
training_rows: 4000  # of each classifier in each fold
time_column: null    # null is the table's first column of times
drift_window: null   # such as 6h; null is a fifth of the table's span
