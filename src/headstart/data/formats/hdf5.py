"""Opening an HDF5 file that somebody else wrote."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from headstart.data.limits import check_limit, most_unpacked
from headstart.extras import import_extra


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open an HDF5 file whose arrays are all inside it and fit in memory."""
    h5py = import_extra("h5py", "hdf5")
    most, sizes = most_unpacked(path.stat().st_size), [0]

    def check(name: str, link: Any) -> None:
        if not isinstance(link, h5py.HardLink):
            raise ValueError("it links to data elsewhere")
        if isinstance(item := file[name], h5py.Dataset):
            if item.external or item.is_virtual:
                raise ValueError("it links to data elsewhere")
            sizes[0] += item.nbytes

    with h5py.File(path, "r") as file:
        links: list[tuple[str, Any]] = []
        file.visititems_links(lambda name, link: links.append((name, link)))
        for name, link in links:
            check(name, link)
        check_limit(sizes[0], most, "bytes when unpacked", path)
        yield file
