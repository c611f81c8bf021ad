"""How long the dashboard's list takes to appear with 10,000 jobs, against one page of them."""

import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.farm import Farm

PAGE, MANY, LOADS = 25, 10_000, 5
FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]


def seconds_to_list(farm: Farm, page: Page, more_jobs: int) -> float:
    variants = [{"name": f"item {number}"} for number in range(more_jobs)]
    body = {"base": {"render": {"width": 8, "height": 8}}, "variants": variants}
    farm.http.post("/v1/batches", json=body).raise_for_status()
    times = []
    for _ in range(LOADS):
        page.goto("about:blank")
        began = time.perf_counter()
        page.goto(farm.url)
        page.locator("a.row").nth(PAGE - 1).wait_for()
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Farm(Path(folder), cpus=0) as farm,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page()
        few, many = seconds_to_list(farm, page, PAGE), seconds_to_list(farm, page, MANY - PAGE)
    print(f"{PAGE} jobs: {few:.2f} s; {MANY:,} jobs: {many:.2f} s")
    print(f"ratio {many / few:.2f}")


if __name__ == "__main__":
    main()
