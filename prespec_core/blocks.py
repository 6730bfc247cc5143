"""A block of a model matrix whose mostly empty columns are held sparsely, and the products that any block has."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from prespec_core.arrays import Floats, Integers, Numbers, spread_sample

FEWEST_SPARSE_COLUMNS, MOST_FILLED = 100, 0.1  # below that, sparse storage does not pay for its import
FEWEST_PAIRS_COMPILED = 2_000_000  # of values in one unit, over a block


@dataclass(frozen=True)
class SplitBlock:
    """Multiplies as an array with a row for each of the model's columns would."""

    dense: Floats
    sparse: Any  # scipy's CSR array, with a row for each unit
    dense_places: Integers
    sparse_places: Integers

    __array_ufunc__ = None  # so that NumPy leaves `array @ block` to us

    @property
    def width(self) -> int:
        return self.dense_places.size + self.sparse_places.size

    def __matmul__(self, by_unit: Floats) -> Floats:
        product = np.empty((self.width, *by_unit.shape[1:]))
        product[self.dense_places], product[self.sparse_places] = self.dense @ by_unit, self.sparse.T @ by_unit
        return product

    def __rmatmul__(self, coefficients: Floats) -> Floats:
        dense, sparse = coefficients[..., self.dense_places], coefficients[..., self.sparse_places]
        combined: Floats = dense @ self.dense + (self.sparse @ sparse.T).T
        return combined


Block = Floats | SplitBlock


def block_of(table: Numbers, bound: float) -> Block:
    """From a table with a row for each unit: an intercept, and the columns held within the bound."""
    sample = table[spread_sample(len(table), 1000)]
    is_sparse = np.count_nonzero(sample, axis=0) < MOST_FILLED * len(sample)
    is_sparse &= is_sparse.sum() >= FEWEST_SPARSE_COLUMNS
    dense = np.ones((1 + np.count_nonzero(~is_sparse), len(table)))
    np.clip((table[:, ~is_sparse] if is_sparse.any() else table).T, -bound, bound, out=dense[1:])
    if not is_sparse.any():
        return dense
    from scipy.sparse import csr_array

    units, columns = np.divmod(np.flatnonzero((table != 0) & is_sparse), is_sparse.size)
    values, places = np.clip(table[units, columns], -bound, bound).astype(float), np.cumsum(is_sparse)[columns] - 1
    sparse = csr_array((values, (units, places)), (len(table), is_sparse.sum()))
    return SplitBlock(dense, sparse, np.flatnonzero(np.append(True, ~is_sparse)), 1 + np.flatnonzero(is_sparse))


def copied(block: Block) -> Block:
    """For a function that may overwrite it."""
    return replace(block, dense=block.dense.copy()) if isinstance(block, SplitBlock) else block.copy()


def squared(block: Block) -> Block:
    """May overwrite the block."""
    if isinstance(block, SplitBlock):
        return replace(block, dense=np.square(block.dense, out=block.dense), sparse=block.sparse.power(2))
    return np.square(block, out=block)


def cross_products(block: Block, weights: Floats | None) -> Floats:
    """X' W X. May overwrite the block."""
    if not isinstance(block, SplitBlock):
        if weights is not None:
            block *= np.sqrt(weights)
        return block @ block.T
    weights = np.ones(block.dense.shape[1]) if weights is None else weights
    dense, sparse, products = block.dense_places, block.sparse_places, np.zeros((block.width, block.width))
    mixed = block.sparse.T @ np.multiply(block.dense.T, weights[:, None], order="C")
    products[np.ix_(sparse, dense)], products[np.ix_(dense, sparse)] = mixed, mixed.T
    products[np.ix_(dense, dense)] = cross_products(block.dense, weights)
    if block.sparse.nnz**2 / weights.size < FEWEST_PAIRS_COMPILED:
        own = (block.sparse.multiply(weights[:, None]).T @ block.sparse).tocoo()
        products[sparse[own.row], sparse[own.col]] = own.data
    else:
        from prespec_core.sparse_products import add_products

        add_products(products, block.sparse.indptr, sparse[block.sparse.indices], block.sparse.data, weights)
    return products


def combined_in_order(block: Block, coefficients: Floats) -> Floats:
    """X b, with equal units giving equal bits. BLAS rounds a block's last units differently. Overwrites the block."""
    if isinstance(block, SplitBlock):
        dense = combined_in_order(block.dense, coefficients[block.dense_places])
        combined: Floats = dense + block.sparse @ coefficients[block.sparse_places]
        return combined
    block[0] *= coefficients[0]
    for row, coefficient in zip(block[1:], coefficients[1:], strict=True):
        block[0] += np.multiply(row, coefficient, out=row)
    return np.array(block[0])
