"""Steps that the dashboard's browser tests share."""

import re
import time

from support.farm import wait_for

# At full size: a shrunken preview converges within a moment, and then never changes.
PIXELS = """image => {
    const [width, height] = [image.naturalWidth, image.naturalHeight];
    const canvas = Object.assign(document.createElement("canvas"), {width, height});
    canvas.getContext("2d").drawImage(image, 0, 0);
    return canvas.toDataURL();
}"""


def ball(**render):
    return {
        "objects": [{"type": "sphere"}],
        "environment": {"color": 1},
        "render": {"width": 32, "height": 24, "samples": 2} | render,
    }


def click_button(page, name):
    page.mouse.move(0, 0)  # Moving the pointer ends the page's wait for a double click.
    page.get_by_role("button", name=name, exact=True).click()


def opened_job(page, other_than=None):
    page.wait_for_url(re.compile(rf"#/jobs/(?!{other_than})\w+$"))
    return page.url.rsplit("/", 1)[1]


def next_picture(page, before=None):
    def changed():
        pixels = page.locator(".preview img").evaluate(PIXELS)
        return pixels != before and pixels

    return wait_for(changed, "the picture to change")


def double_click_slowly(page, locator):
    """Click twice, with time in between for the page to put something else under the pointer."""
    locator.hover()
    box = locator.bounding_box()
    point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    start = time.monotonic()
    page.mouse.click(*point)
    page.wait_for_timeout(150)
    if time.monotonic() - start < 0.3:  # On a stalled machine, this would be a click of its own.
        page.mouse.click(*point)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
