import numpy as np

from cvxlite.atoms import Atom
from cvxlite.expression import postorder
from cvxlite.expression.values import dense_if_sparse


def check_declarations(problem, draw_point, random):
    """The range and the monotonicity that each node of the objective declares, at random points."""
    binding = problem.binding
    rules = binding.binder()
    for _ in range(10):
        values, _ = binding.evaluator.at([binding.template.objective], draw_point())
        for node in postorder([binding.template.objective]):
            if node not in values or node.is_constant:
                continue
            low, high = rules.bounds(node)
            assert low <= np.min(values[node]) <= np.max(values[node]) <= high
            for position, arg in enumerate(node.args if isinstance(node, Atom) else ()):
                if not arg.is_constant and (trend := node.monotonicity(rules, position)):
                    raised = [dense_if_sparse(values[each]) for each in node.args]
                    raised[position] = raised[position] + random.uniform(0, 1, arg.shape)
                    assert np.all(trend * (node.evaluate(*raised) - values[node]) >= 0)
