"""Limited-memory BFGS in single precision, so that the base install does not need SciPy."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
_MEMORY = 5
_HALVINGS = 12


def minimise(objective: Callable[[Floats], tuple[float, Floats]], size: int, steps: int) -> Floats:
    """Minimise a convex objective, starting from zero. The objective returns its value and its gradient."""
    point = np.zeros(size, np.float32)
    loss, gradient = objective(point)
    history: deque[tuple[Floats, Floats, float]] = deque(maxlen=_MEMORY)
    for _ in range(steps):
        move = _direction(gradient, history)
        for _ in range(_HALVINGS):
            new_loss, new_gradient = objective(point + move)
            if new_loss <= loss + 1e-4 * float(gradient @ move):
                break
            move /= 2
        else:
            break
        change = new_gradient - gradient
        if (curvature := float(move @ change)) > 1e-10:
            history.append((move, change, curvature))
        settled = loss - new_loss < 1e-4 * abs(loss)
        point, loss, gradient = point + move, new_loss, new_gradient
        if settled:
            break
    return point


def _direction(gradient: Floats, history: deque[tuple[Floats, Floats, float]]) -> Floats:
    direction = -gradient
    if not history:
        return direction / max(float(np.linalg.norm(gradient)), 1e-9)
    shares = []
    for move, change, curvature in reversed(history):
        shares.append(float(move @ direction) / curvature)
        direction -= shares[-1] * change
    _, change, curvature = history[-1]
    direction *= curvature / float(change @ change)
    for (move, change, curvature), share in zip(history, reversed(shares), strict=True):
        direction += (share - float(change @ direction) / curvature) * move
    return direction
