"""The plant file of the simulated works."""

PLANT_FILE = """\
# A simulated works. No figure in its reports comes from a real plant.
name = "Simulated Works"
timezone = "Europe/Berlin"
# Labels every report and email as simulated.
simulated = true
currency = "EUR"
# When each shift starts, in plant time.
shifts = { Early = "06:00", Late = "14:00", Night = "22:00" }

# The simulated signals already have the known names, so neither unit needs a `signals` table.
[furnaces.BF1]

# A window stays inside these limits. A control without limits gets observations, not advice.
[furnaces.BF1.limits]
coal_injection_t_h = { low = 30, high = 46 }
oxygen_enrichment_pct = { low = 2.5, high = 5.5 }
blast_temp_c = { low = 1120, high = 1240 }
top_pressure_kpa = { low = 200, high = 230 }

[converters.BOF1]
# A lab result without a time of its own counts as known this long after tap.
lab_delay_min = 30

# The P specification of each grade, and the P that returns from the slag between turndown and casting.
[converters.BOF1.grades]
S235JR = { p_max_pct = 0.035, reversion_pct = 0.002 }
S355J2 = { p_max_pct = 0.035, reversion_pct = 0.003 }
L450M = { p_max_pct = 0.018, reversion_pct = 0.002 }
L485M = { p_max_pct = 0.016, reversion_pct = 0.002 }
X7Ni9 = { p_max_pct = 0.005, reversion_pct = 0.001 }

# What a kg or Nm³ costs, and a heat that ends over its limit. The advised charge moves the controls with a price.
[converters.BOF1.prices]
lime_kg = 0.12
ar_total_nm3 = 0.9
miss = 8000

[converters.BOF1.limits]
# Below this a heat risks freezing in the ladle.
end_temp_c = { low = 1605, high = 1700 }
lime_kg = { low = 2000, high = 18000 }
limestone_kg = { low = 0, high = 5000 }
basicity = { low = 2.2, high = 6.0 }
o2_total_nm3 = { low = 8000, high = 11000 }
ar_total_nm3 = { low = 40, high = 1100 }
"""
