"""`run --cluster`: a client on the user's machine, and its counterpart on the cluster's head."""

LINK = "cluster.json"
"""In the folder of a sweep on a cluster: how to reach its head."""
