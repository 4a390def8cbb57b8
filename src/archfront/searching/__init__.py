"""The search: the plan for the budget, the loop, the workers and the named spaces."""
