import pytest


@pytest.mark.parametrize(
    ("heats", "is_advice", "on_page_one", "inside"),
    [
        (12, True, "TRY BOF1 LP heats: Keep End temperature at 1620–1660. This month 0% ran there", "0%"),
        (12, False, "NOTE BOF1 An observation, not advice. LP heats:", "0%"),
        (3, True, None, "0 of 3"),
    ],
    ids=["advice", "observation", "too few heats"],
)
def test_page_one_words_a_window_by_its_standing(works, window, heats, is_advice, on_page_one, inside):
    plant = works("[converters.BOF1]\n")
    taps = {f"H{day}": f"2024-05-{day:02} 08:00" for day in range(1, heats + 1)}
    plant.tap("BOF1", [(heat_id, tap, "X65", 100, None) for heat_id, tap in taps.items()], "2024-06-01 06:00")
    windows = [window("end_temp_c", "End temperature", 1620, 1660, is_advice=is_advice)]
    model = plant.model("BOF1", "2024-04-30", windows=windows)
    plant.predict("BOF1", model, [(heat_id, tap, 100, 0.1) for heat_id, tap in taps.items()])

    report = plant.month("2024-06-01 07:00")

    assert on_page_one in report.pages[0] if on_page_one else "ran there" not in report.text
    assert f"−9.0 (−12.0 to −6.0) 300 {inside}" in report.text


def test_a_model_that_saw_later_data_stays_out(works, window):
    plant = works("[furnaces.BF1]\n[converters.BOF1]\n")
    plant.model("BOF1", "2024-06-02", windows=[window("end_temp_c", "End temperature", 1620, 1660)])

    report = plant.month("2024-06-01 07:00")

    assert report.headline == "BF1 no data; BOF1 no heats"
    assert "No model had been trained" in report.text
    assert "a test recipe" not in report.text
    assert "1,620" not in report.text
