"""The outputs of an update that is only previewed: those that the edit cannot change stay known."""

from ..core.schema.fields import Change, fields_of
from ..core.schema.paths import parse_path
from ..core.schema.unknown import UNKNOWN, has_unknown
from . import planning, serving
from .deletions import DeletionNote
from .request import RequestContext
from .state import Props, read_desired, read_stored


def outputs_of_update(request: RequestContext) -> Props:
    """It makes no call."""
    spec, stored = request.spec, read_stored(request.spec, request.id, request.olds)
    if serving.only_moves(request):
        return request.outputs(stored)
    if stored.unfinished or stored.deleting or DeletionNote(request.runtime.environ, stored).exists():
        return request.sealed(request.news)  # The update may create it, so no more is known than of a create.
    desired = read_desired(spec, request.news)
    plan = planning.plan(stored, desired, request.meta, request.secret_paths, cascade=False)
    edited = {str(parse_path(each.path)[0]) for each in plan.differences}
    unknown = edited | {
        name
        for name, field in fields_of(spec).items()
        if field.marker(Change) is Change.NEVER
        and (
            has_unknown(request.news.get(name))
            or request.news.get(name, field.default) != getattr(stored.spec, name)
        )
    }
    if not (spec.inert and edited.issubset(spec.inert)):
        unknown |= fields_of(spec.Status).keys() - spec.fixed_outputs
        unknown |= {
            name
            for name, field in fields_of(spec).items()
            if field.filled_in
            and field.change(Change.REPLACE) is not Change.REPLACE
            and (name not in request.news or name in desired.defaulted)
        }
    return request.outputs(stored) | dict.fromkeys(unknown, UNKNOWN)
