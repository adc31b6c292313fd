from tests.synthetic import generate_series, write_csv


def test_the_undo_menu_item_reverts_an_update(forecast_driver, plan_file):
    before = forecast_driver.state.data.dataset
    write_csv(generate_series(seed=1, rows=91 * 24), plan_file)
    forecast_driver.trigger_action("Refresh every source")
    assert forecast_driver.wait_until_idle().data.dataset != before
    forecast_driver.trigger_action("Undo")
    assert (
        forecast_driver.wait_until_idle().data.dataset == before
        and "Update undone" in forecast_driver.chat_text
    )
