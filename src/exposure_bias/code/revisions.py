"""The revisions of the kinds of job and of the methods. One that is not listed is at revision 1.

Raise one when its results change, as after a correction. That job or method is then run again in every project.
"""

REVISIONS = {
    "jobs.pretrained": 2,
    "jobs.subset": 2,
    "jobs.subset_pairs": 2,
    "jobs.vector_file": 2,
    "measures.continued": 2,
    "measures.decode": 3,
    "measures.generate": 3,
    "measures.marginal": 2,
    "methods.bso": 2,
    "methods.mrt": 3,
}
