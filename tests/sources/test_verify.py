import places
from kit import shop
from kit.workspaces import run


def test_a_query_is_verified_against_files_in_a_folder_with_its_name(tmp_path, database):
    rows = shop.rows(5)
    workspace = run(places.with_database(tmp_path, database, rows))
    shop.deliver(tmp_path / "copy", rows | {"assignments": rows["assignments"].assign(region="eu")})
    assert not workspace.verify("trial", tmp_path / "copy", "region").findings
    shop.deliver(tmp_path / "copy", {"orders": rows["orders"].assign(amount=rows["orders"].amount * 2)})
    assert workspace.verify("trial", tmp_path / "copy", "region").findings
