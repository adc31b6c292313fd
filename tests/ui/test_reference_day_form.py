import numpy as np
import pytest
from PySide6.QtCore import QDate
from PySide6.QtWidgets import QCheckBox, QDateTimeEdit


@pytest.mark.slow
def test_the_override_form_takes_a_past_day_instead_of_a_number(forecast_driver):
    forecast_driver.trigger_action("Override")
    field = forecast_driver.dialog.fields["reference_day"]
    field.findChild(QCheckBox).setChecked(True)
    day = forecast_driver.state.dataset.grid.get_wall_times([24 * 30])[0].date()
    field.findChild(QDateTimeEdit).setDate(QDate(day.year, day.month, day.day))
    form = forecast_driver.submit_form(percent="5", reason="a local holiday")
    assert "or a past day" in form.error_label.text()
    forecast_driver.submit_form(percent="")
    state = forecast_driver.wait_until_idle()
    assert state.active.forecast.recipe.overrides[0].reference_day == day
    ratios = state.load_forecast_arrays(state.active).point / state.dataset.columns["load"][720:744]
    assert np.ptp(ratios) < 1e-9
