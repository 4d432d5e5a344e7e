CONVERTER = "[converters.BOF1.grades]\nX65 = { p_max_pct = 0.017, reversion_pct = 0.002 }\n"
END = "2024-05-10 14:00"
AS_OF = "2024-05-10 14:15"


def test_heats_stand_against_their_limits_as_known_at_the_time(works, window):
    plant = works(CONVERTER)
    heats = [
        ("TOLD", "2024-05-10 02:00", "X65", 190, "2024-05-10 02:20"),
        ("UNDATED", "2024-05-10 03:00", "X65", 170, None),
        ("LATE", "2024-05-10 05:00", "X65", 180, "2024-05-10 07:00"),
        ("FIRST", "2024-05-10 06:00", "X65", 150, None),
        ("MISS", "2024-05-10 08:00", "X65", 150.4, None),
        ("UNSEEN", "2024-05-10 09:00", "X65", 200, None),
        ("OTHER", "2024-05-10 10:00", "S235", 300, None),
        ("WAITS", "2024-05-10 13:55", "X65", 777, "2024-05-10 14:40"),
        ("NEXT", END, "X65", 888, "2024-05-10 14:05"),
    ]
    plant.tap("BOF1", heats, "2024-05-10 15:00")
    plant.tap("BOF1", [("FIRST", "2024-05-10 06:00", "X65", 999, None)], "2024-05-10 16:00")
    model = plant.model("BOF1", "2024-05-10 01:00", windows=[window("end_temp_c", "End temperature", 1620, 1660)])
    plant.model("BOF1", "2024-05-10 12:00", windows=[window("end_temp_c", "Later window", 1600, 1610)])
    plant.predict("BOF1", model, [("MISS", "2024-05-10 08:00", 111, 0.1)])
    plant.predict(
        "BOF1", model, [("MISS", "2024-05-10 08:00", 145, 0.4), ("WAITS", "2024-05-10 13:55", 160, 0.7)], True
    )

    report = plant.shift(AS_OF)

    assert report.headline == "BOF1 2 of 5 heats over P limit, 1 earlier over, 1 at risk"
    assert (
        "2 missed the P limit, 1 met it, 1 ended at 300 ppm with no P limit in the plant file and 1 awaits"
        in report.text
    )
    for phrase in (
        "MISS (X65) at 150.4 ppm against 150. Raised by high end temperature 1,690 °C (+30 ppm, usual 1,650).",
        "UNSEEN (X65) at 200 ppm against 150. It has no prediction",
        "earlier shift: LATE (X65) at 180 ppm",
        "UNDATED X65 10 May 03:00 170 150",
        "WAITS (70% chance of missing)",
        "145 (125–165) 40%",
        "End temperature for LP 1,620 to 1,660 up to 1,690 2 of 2",
    ):
        assert phrase in report.text
    assert [word for word in ("TOLD", "NEXT", "777", "888", "999", "111", "Later window") if word in report.text] == []
    assert "3 of 5 heats over" in plant.shift("2024-05-10 15:00").headline
