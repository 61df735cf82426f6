"""The `remove` verb."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

from retina_dask.basics.errors import UsageError
from retina_dask.basics.files import Location
from retina_dask.basics.options import Option
from retina_dask.verbs.declaring import verb
from retina_dask.verbs.shared import InputStore, as_names

if TYPE_CHECKING:
    from retina_dask.runs.remove import Removal


@verb("take photographs or people out of a store, for good", json=True)
def remove(
    store: InputStore,
    ids: Annotated[Sequence[str], Option("the id of a photograph", "ID")] = (),
    *,
    person: Annotated[Sequence[str], Option("everything of this person", "PERSON")] = (),
    people: Annotated[
        Location | None, Option("a list of people, such as UK Biobank's", "FILE", path=True)
    ] = None,
    dry_run: Annotated[bool, Option("say what would go, and change nothing")] = False,
) -> "Removal":
    """Erase rows with their maps, paths and manifest values. No later run brings them back.

    It cannot be undone. If it is stopped, call it again.
    """
    from retina_dask.inputs.decisions import read_people
    from retina_dask.runs.remove import remove_rows
    from retina_dask.store.reader import Store

    ids, named = as_names(ids), as_names(person)
    if not ids and not named and people is None:
        raise UsageError("nothing to remove; give ids, --person or --people")
    listed = [] if people is None else read_people(people)
    return remove_rows(Store.open(store), ids, as_names([*named, *listed]), dry_run)
