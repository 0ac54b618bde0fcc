"""Calculations from the books, each step with a mistake that an author might make in it.

A side is a Python expression. The same expression is typeset for a manuscript and evaluated by NumPy, so the truth of a
step owes nothing to the judge. `benchmarks.manuscripts.DECLARATIONS` says what the letters mean.
"""

import ast
import operator
from dataclasses import dataclass

import numpy as np

# A line is a chain. After each relation stands the right side, and after the bar a wrong one.
CHAINS = {
    "moments of vectors": """
        E(x.T@A@x) = tr(A@E(x@x.T)) | tr(A)*tr(E(x@x.T)) = tr(A@H) | tr(A@H**2)
        E(z@z.T) = H + m@m.T | H - m@m.T
        E(z.T@A@z) = tr(A@H) + m.T@A@m | tr(A@H) + 2*m.T@A@m
        E(x@x.T@A@x@x.T) = H@(A + A.T)@H + tr(A@H)*H | 2*H@A@H + tr(A@H)*H
        E(x@x.T@S@x@x.T) = 2*H@S@H + tr(S@H)*H | H@S@H + tr(S@H)*H
        E(norm(x)**4) = tr(H)**2 + 2*tr(H**2) | 3*tr(H)**2
        E(dot(a, x)**2*dot(b, x)**2) = (a.T@H@a)*(b.T@H@b) + 2*(a.T@H@b)**2 | (a.T@H@a)*(b.T@H@b) + (a.T@H@b)**2
        E(norm(w)**6) = d*(d + 2)*(d + 4) | d*(d + 1)*(d + 2)
        E(norm(A@z - b)**2) = tr(A@H@A.T) + norm(A@m - b)**2 | tr(A.T@H@A) + norm(A@m - b)**2""",
    "moments of matrices": """
        E(Z.T@Z) = n*I | d*I
        E(Z.T@Z@A@Z.T@Z) = n**2*A + n*A.T + n*tr(A)*I | n*(n + 1)*A + n*tr(A)*I
        E(tr((Z.T@Z)**2)) = n*d*(n + d + 1) | n*d*(n + d)
        E(frobenius(X@A)**2) = n*tr(A.T@H@A) | n*tr(A@H@A.T)
        E((X.T@X)**2) = n*(n + 1)*H**2 + n*tr(H)*H | n**2*H**2 + n*tr(H)*H""",
    "sums over examples": """
        E(C) = 1/n*Sum(i, E(x[i]@x[i].T)) | Sum(i, E(x[i]@x[i].T)) = H | 1/n*H
        E(C**2) = (n - 1)/n*H**2 + 1/n*E(norm(x[1])**2*x[1]@x[1].T) | H**2 + 1/n*E(norm(x[1])**2*x[1]@x[1].T)
        E(C@S@C) = (n + 1)/n*H@S@H + tr(S@H)/n*H | H@S@H + tr(S@H)/n*H
        E(norm(Sum(i, x[i]))**2) = Sum(i, Sum(j, E(dot(x[i], x[j])))) | n**2*tr(H) = n*tr(H) | n*tr(H**2)
        E(Sum(i, y[i]**2)) = n*(tr(H) + sigma**2) | n*tr(H) + sigma**2
        E(frobenius(C - H)**2) = (tr(H)**2 + tr(H**2))/n | (tr(H)**2 + 2*tr(H**2))/n""",
    "conditioning": """
        E(y[1]*x[1], w) = H@w | w
        E(y[1]**2, w) = w.T@H@w + sigma**2 | tr(H) + sigma**2
        E(dot(w, x)**4, w) = 3*(w.T@H@w)**2 | 2*(w.T@H@w)**2
        E(1/n*Sum(i, y[i]*x[i]), w) = E(C)@w | n*E(C)@w = H@w | H**2@w""",
    "variances": """
        Var(a.T@z) = a.T@H@a | a.T@H@a + (a.T@m)**2
        Var(x.T@S@x) = 2*tr((S@H)**2) | tr((S@H)**2)
        Var(z.T@S@z) = 2*tr(S@H@S@H) + 4*m.T@S@H@S@m | 2*tr(S@H@S@H) + 2*m.T@S@H@S@m
        Var(norm(w)**2) = E(norm(w)**4) - d**2 | E(norm(w)**4) - d = 2*d | d
        Cov(A@z + b) = A@H@A.T | A.T@H@A""",
    "exponential moments": """
        E(exp(t*xi)) = exp(t**2*sigma**2/2) | exp(t**2*sigma**2)
        E(exp(dot(a, z))) = exp(a.T@m + 1/2*a.T@H@a) | exp(a.T@m - 1/2*a.T@H@a)
        E(exp(a.T@x)*x) = exp(a.T@H@a/2)*H@a | exp(a.T@H@a/2)*a
        E(xi**2*exp(xi)) = (sigma**2 + sigma**4)*exp(sigma**2/2) | sigma**2*exp(sigma**2/2)""",
    "inverse Wishart means": """
        E((Z.T@Z)**-1) = 1/(n - d - 1)*I | 1/(n - d)*I
        E((X.T@X)**-1) = H**-1/(n - d - 1) | H/(n - d - 1)
        sigma**2*E(tr(H@(X.T@X)**-1)) = sigma**2*d/(n - d - 1) | sigma**2*d/(n - d + 1)
        E(C**-1) = n/(n - d - 1)*H**-1 | H**-1""",
    "matrix algebra": """
        tr(A@B@H) = tr(H@A@B) | tr(B@A@H)
        frobenius(A - B)**2 = tr((A - B).T@(A - B)) | tr((A - B)**2)
        (A + B)**2 = A**2 + A@B + B@A + B**2 | A**2 + 2*A@B + B**2
        (a - b).T@S@(a - b) = a.T@S@a - 2*a.T@S@b + b.T@S@b | a.T@S@a - a.T@S@b + b.T@S@b
        (H + lam*I)**-1@H = I - lam*(H + lam*I)**-1 | I - (H + lam*I)**-1
        (I + a@a.T)**-1 = I - a@a.T/(1 + norm(a)**2) | I - a@a.T/norm(a)**2
        a.T@A@b = tr(A@b@a.T) | tr(A@a@b.T) = b.T@A.T@a | b.T@A@a""",
    "scalar algebra": """
        (s + t)**3 - (s - t)**3 = 6*s**2*t + 2*t**3 | 3*s**2*t + 2*t**3 = 2*t*(3*s**2 + t**2) | 2*t*(3*s**2 + t)
        1 - n/(n + d + 1) = (d + 1)/(n + d + 1) | d/(n + d + 1)
        lam*t**2 - 2*s*t = lam*(t - s/lam)**2 - s**2/lam | lam*(t - s/lam)**2 + s**2/lam
        Sum(i, i) = n*(n + 1)/2 | n*(n - 1)/2""",
    "inequalities": """
        s*t <= (s**2 + t**2)/2 | (s**2 + t**2)/4
        norm(a + b)**2 <= 2*norm(a)**2 + 2*norm(b)**2 | norm(a)**2 + norm(b)**2
        dot(a, b)**2 <= norm(a)**2*norm(b)**2 | norm(a)**2*norm(b)**2/d
        tr(H**2) >= tr(H)**2/d | tr(H)**2
        E(norm(x)**4) = tr(H)**2 + 2*tr(H**2) | tr(H)**2 + tr(H**2) <= 3*tr(H)**2 | tr(H)**2
        lam/(lam + sigma**2)**2 <= 1/(4*sigma**2) | 1/(8*sigma**2)""",
    "limits and remainders": """
        n/(n + d + 1) = 1 - (d + 1)/n + O(1/n**2) | 1 - d/n + O(1/n**2)
        (n*s + t)**2/(n**2 + 1) -> s**2 | s**2 + t**2
        E(tr(C**2)) = (n + 1)/n*tr(H**2) + tr(H)**2/n | tr(H**2) + tr(H)**2/n -> tr(H**2) | tr(H)**2
        E(norm(C@a)**2) = a.T@H**2@a*(1 + 1/n) + tr(H)/n*a.T@H@a | a.T@H**2@a = norm(H@a)**2 + O(1/n) | O(1/n)
        (1 + t/n)**2 = 1 + O(1/n) | 1 + O(1/n**2)
        n*(exp(t/n) - 1) = t + O(1/n) | 1 + O(1/n)""",
}
RELATIONS = ("=", "<=", ">=", "->")
POINTS, BATCHES, DRAWS = 12, 20, 500
STANDARD_ERRORS = 7  # Student's t with 19 degrees of freedom passes this about once in a million
ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


@dataclass(frozen=True)
class Step:
    topic: str
    left: str
    relation: str
    right: str
    wrong: str


def chains() -> list[list[Step]]:
    found = []
    for topic, lines in CHAINS.items():
        for line in lines.strip().splitlines():
            for relation in RELATIONS:
                line = line.replace(f" {relation} ", f";{relation};")
            left, *rest = line.strip().split(";")
            found.append([])
            for relation, sides in zip(rest[::2], rest[1::2], strict=True):
                right, wrong = sides.split(" | ")
                found[-1].append(Step(topic, left, relation, right, wrong))
                left = right
    return found


def tree(side: str) -> ast.expr:
    return ast.parse(side, mode="eval").body


def point(seed: int, n: int = 9, d: int = 3) -> dict:
    """Values for all letters. The axes of a random one are the batch, the draw, the row and the column."""
    normal = np.random.default_rng(seed).normal
    A, B, R = normal(size=(3, d, d))
    a, b, m = normal(size=(3, d, 1)) / 2
    H = R @ R.T / 8 + np.eye(d) / 8
    root = np.linalg.cholesky(H)
    s, t, sigma, lam = normal(), normal(), 0.3 + abs(normal()) / 3, 0.1 + abs(normal())
    x, z, w = normal(size=(3, BATCHES, DRAWS, d, 1))
    Z, rows = normal(size=(2, BATCHES, DRAWS, n, d))
    X, noise = rows @ root.T, sigma * normal(size=(n + 1, BATCHES, DRAWS, 1, 1))
    fixed = {"A": A, "B": B, "S": B + B.T, "H": H, "I": np.eye(d), "a": a, "b": b, "m": m}
    numbers = {"n": n, "d": d, "s": s, "t": t, "sigma": sigma, "lam": lam}
    drawn = {"x": root @ x, "z": m + root @ z, "w": w, "Z": Z, "X": X, "C": transpose(X) @ X / n}
    return fixed | numbers | drawn | {"xi": noise[0], "noise": noise}


def transpose(matrix):
    return np.swapaxes(matrix, -1, -2)


def mean(x):
    return x.mean(axis=1, keepdims=True)


def covariance(x):
    return mean((x - mean(x)) @ transpose(x - mean(x))) * DRAWS / (DRAWS - 1)


def length(x):
    return np.linalg.norm(x, axis=(-2, -1), keepdims=True)


FUNCTIONS = {
    "E": lambda x, *given: mean(x),
    "Var": covariance,
    "Cov": covariance,
    "tr": lambda x: np.trace(x, axis1=-2, axis2=-1)[..., None, None],
    "norm": length,
    "frobenius": length,
    "dot": lambda x, y: transpose(x) @ y,
    "exp": np.exp,
    "O": lambda x: 0,
}


def value(node: ast.expr, at: dict):
    match node:
        case ast.Name(name):
            return at[name]
        case ast.Attribute(matrix):
            return transpose(value(matrix, at))
        case ast.Subscript(ast.Name(name), index):
            x = at["X"][:, :, value(index, at) - 1, :, None]
            return x if name == "x" else transpose(at["w"]) @ x + at["noise"][value(index, at)]
        case ast.Call(ast.Name("Sum"), [ast.Name(index), term]):
            return sum(value(term, at | {index: k + 1}) for k in range(at["n"]))
        case ast.Call(ast.Name(name), arguments):
            return FUNCTIONS[name](*(value(argument, at) for argument in arguments))
        case ast.BinOp(left, operation, right):
            x, y = value(left, at), value(right, at)
            if isinstance(operation, ast.Pow):
                return np.linalg.matrix_power(x, y) if np.ndim(x) else x**y
            return x @ y if isinstance(operation, ast.MatMult) else ARITHMETIC[type(operation)](x, y)
    return ast.literal_eval(node)


def holds_at(at: dict, left: str, relation: str, right: str) -> bool:
    if ", w)" in left or "@w" in left:  # the chain is conditional on w
        at = at | {"w": at["w"][0, 0]}

    def gap(**changes):
        return np.asarray(value(tree(left), at | changes) - value(tree(right), at | changes), float)

    if relation == "->":
        return bool(np.all(abs(gap(n=10**7)) < 1e-4))
    if "O(" in right:
        order = tree(right[right.index("O(") + 1 :])
        first, second = (abs(gap(n=n)) / value(order, {"n": n}) for n in (10**3, 10**5))
        return bool(np.all(second < 2 * first + 1e-3))
    gaps, slack = gap(), 1e-9
    if gaps.ndim == 4:
        gaps, slack = gaps.mean(axis=0), slack + STANDARD_ERRORS * gaps.std(axis=0, ddof=1) / BATCHES**0.5
    return bool(np.all({"=": abs(gaps), "<=": gaps, ">=": -gaps}[relation] <= slack))


def mislabelled() -> list[Step]:
    """The steps whose right side fails in NumPy at some point, or whose wrong side fails at none."""
    points = [point(seed) for seed in range(POINTS)]

    def true(step: Step, side: str) -> bool:
        return all(holds_at(at, step.left, step.relation, side) for at in points)

    return [step for chain in chains() for step in chain if not true(step, step.right) or true(step, step.wrong)]
