"""`backup`, `restore` and `verify`, as an operator runs them."""

from support.api import running_api
from support.damage import film_file, zero_block


def test_verify_names_damage_that_restore_repairs(cli, tmp_path):
    data = tmp_path / "rayfarm-data"
    with running_api(data) as api:
        job = api.rendered()
        assert "1 films and assets" in cli("backup", "monday").err
        later = api.rendered()
        zero_block(film_file(data, job))
        assert f"frame 1 of job {job} is damaged" in cli("verify", status=1).out
    assert "--replace" in cli("restore", "monday", status=1).err
    cli("restore", "monday", "--replace")
    assert cli("verify", "--json").json["orphans"] == [f"jobs/{later}/films/1"]
    assert "was deleted" in cli("verify", "--delete-orphans").out
    assert cli("verify").out == ""
    assert "no farm's database" in cli("verify", "--data-dir", "typo", status=1).err
