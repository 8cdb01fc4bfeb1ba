"""The records that describe a model's PyMC twin. Importing them does not import PyMC."""

# Annotations stay text, because they name modules that are imported lazily.
from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any

from ..analytic import Model, Posterior
from ..analytic.inputs.arrays import Array

if TYPE_CHECKING:
    import pymc as pm

# A PyTensor variable, or the NumPy array in its position. PyTensor's operators are untyped.
type Tensor = Any


@dataclass(frozen=True)
class CompactModel:
    """A posterior as a density of one vector z, compiled once per shape and reused for any data.

    Parameters
    ----------
    dim : int
        The length of z. The density should be near a standard Normal's, as warm-up is short.
    data : ndarray of shape (k,), or mapping of str to ndarray
        Every number that depends on the priors or the observations. nutpie calls the density of
        one vector directly. It calls that of a mapping through Python, because each
        further `pm.Data` would add seconds of compilation to every process.
    log_density : callable
        `log_density(z, data)`, on PyTensor variables: log prior + log likelihood + log Jacobian,
        up to a constant. It is the key of the compilation cache, so define it at module level.
    constrain : callable
        `constrain(z, xp)` maps z of shape (…, dim) to the posterior's variables, by name. `xp` is
        `numpy` or `pytensor.tensor`, to match z.
    target_accept : float, default 0.8
        The default target acceptance rate of NUTS.
    tune : int, default 150
        The default number of warm-up steps.
    evaluate : callable, optional
        `evaluate(z)` returns the value and the gradient of `log_density` for a NumPy z, without
        the GIL. nutpie then calls it, and nothing is compiled.
    log_jacobian : callable, optional
        `log_jacobian(z)` is the log Jacobian of `constrain` up to a constant, for a NumPy z of
        shape (points, dim). `check_twin` needs it to check `evaluate`.
    description : str, optional
        What is sampled, for the `attrs` of the draws.
    """

    dim: int
    data: Array | Mapping[str, Array]
    log_density: Callable[[Tensor, Tensor], Tensor]
    constrain: Callable[[Tensor, Any], dict[str, Tensor]]
    target_accept: float = 0.8
    _: KW_ONLY
    tune: int = 150
    evaluate: Callable[[Array], tuple[float, Array]] | None = None
    log_jacobian: Callable[[Array], Array] | None = None
    description: str = "the priors and the likelihood from sums over the rows"

    @property
    def arrays(self) -> dict[str, Array]:
        """`data` by name. A single vector is named `data`."""
        return dict(self.data) if isinstance(self.data, Mapping) else {"data": self.data}

    def build_log_density(self, z: Tensor, arrays: Mapping[str, Tensor]) -> Tensor:
        """Build the graph of `log_density`, given a PyTensor variable for each of `arrays`."""
        return self.log_density(z, arrays if isinstance(self.data, Mapping) else arrays["data"])

    def build(self) -> pm.Model:
        """Build the `pm.Model`: z is free, and the posterior's variables are Deterministics."""
        import pymc as pm
        import pytensor.tensor as pt

        with pm.Model(model=None) as model:
            z = pm.Flat("z", shape=self.dim)
            arrays = {name: pm.Data(name, values) for name, values in self.arrays.items()}
            pm.Potential("log_density", self.build_log_density(z, arrays))
            for name, value in self.constrain(z, pt).items():
                pm.Deterministic(name, value)
        return model


@dataclass(frozen=True)
class Twin[M: Model, D: Sized, P: Posterior]:
    """The functions that express one class of model in PyMC. Pass it to `register_twin`.

    Each function runs with no open `pm.Model`, and with float64 as PyTensor's float type. `data`
    is what `model.check_data` returns.

    Parameters
    ----------
    build : callable
        `build(model, data)` returns the textbook form. It has a free variable or a Deterministic
        for each of `exact.variables`, with the same name and shape.
    reparameterize : callable, optional
        `reparameterize(exact, data)` returns the textbook form in coordinates that suit NUTS, as a
        `pm.Model` or a `CompactModel`. `sample` then runs it instead of the result of `build`.
    build_compact : callable, optional
        `build_compact(exact, load_data)` returns a `CompactModel`, whose cost per gradient does not
        depend on the row count. `load_data()` returns `data`, and computes any Dask collection.
    get_row_data : callable, optional
        `get_row_data(model, rows)` returns the value of each `pm.Data` that has the dimension
        `row`, by name. It declares that the rows are independent given the parameters, so that
        `check_twin` can evaluate them in blocks.
    """

    build: Callable[[M, D], pm.Model]
    _: KW_ONLY
    reparameterize: Callable[[P, D], pm.Model | CompactModel] | None = None
    build_compact: Callable[[P, Callable[[], D]], CompactModel] | None = None
    get_row_data: Callable[[M, D], dict[str, Array]] | None = None
