"""The add-on for Blender."""

import functools

from fastapi import APIRouter, Response

from rayfarm_blender.archive import FILE_NAME, addon_zip
from rayfarm_core import __version__
from rayfarm_service.api.middleware.auth import BLENDER_ADDON_PATH
from rayfarm_service.api.outputs import binary

router = APIRouter(tags=["farm"])

_cached_zip = functools.cache(addon_zip)


@router.get(
    BLENDER_ADDON_PATH,
    response_class=Response,
    responses={200: binary("application/zip")[200]},
    openapi_extra={"security": []},
)
def download_blender_addon() -> Response:
    """The ZIP to install in Blender 4.2 or later. It holds no address and no token."""
    headers = {
        "Content-Disposition": f'attachment; filename="{FILE_NAME}"',
        "Cache-Control": "no-cache",
    }
    return Response(_cached_zip(__version__), 200, headers, "application/zip")
