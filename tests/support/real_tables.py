"""Public data sets from statsmodels."""

from functools import cache

from statsmodels import datasets

from prsgd_core import TableProblem

# The response column and the model of each data set.
MODELS = {
    "anes96": ("vote", "logistic"),
    "fair": ("affairs", "logistic"),
    "spector": ("GRADE", "logistic"),
    "ccard": ("OWNRENT", "logistic"),
    "engel": ("foodexp", "linear"),
    "longley": ("TOTEMP", "linear"),
}
FRAMES = {name: getattr(datasets, name).load_pandas().data for name in MODELS}
FRAMES["anes96"] = FRAMES["anes96"].drop(columns="logpopul")
FRAMES["fair"] = FRAMES["fair"].assign(affairs=FRAMES["fair"].affairs > 0)


@cache
def load_problem(name):
    response, model = MODELS[name]
    return TableProblem(data=FRAMES[name], response=response, model=model)
