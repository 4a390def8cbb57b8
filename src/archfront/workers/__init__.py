"""Processes that train and predict, on this machine or on a Dask cluster, behind one pool."""
