"""What plants call things. A signal's catalogue name and label need no entry here."""

import re
import unicodedata
from functools import cache, lru_cache

from plant.catalogue import CONVERTER_SIGNALS, FURNACE_SIGNALS
from plant.units import is_unit

_WORDS = {
    # How a table is laid out
    "time": "time string, timestamp, datetime, date time, ts, t stamp, hour, time of day, reading time, recorded at, "
    "measured at, zeit, zeitstempel, uhrzeit, hora, heure, 时间, 日期时间, 时刻, 采集时间, 记录时间, 数据时间, 日時, "
    "время",
    "date": "day, tap date, datum, fecha, data, 日期, 生产日期, 出钢日期, дата, 日付",
    "zone": "time zone, tz, utc offset, zeitzone, 时区",
    "unit": "units, uom, eng unit, eng units, engineering units, unit of measure, einheit, 单位",
    "sample": "sample type, sample kind, sample code, sample point, sample location, sample name, sample no, "
    "sample id, sample number, sampling point, stage, probe, probenart, probentyp, probenort, 试样类型, 样品类型, "
    "取样点, 试样号, проба",
    "tag": "var name, tag path, path, sensor, channel, metric, element, analyte, component, messstelle, tag name, "
    "tag id, point, point name, signal, variable, parameter, name, item, 位号, 测点, 标签, 点名, тег",
    "value": "result, var value, val, reading, tag value, wert, messwert, valor, valeur, 值, 数值, значение",
    "total": "totals, grand total, subtotal, sum, average, avg, mean, min, max, minimum, maximum, count, summe, "
    "gesamt, mittelwert, 合计, 总计, 小计, 平均, 平均值, итого, всего, среднее",
    # Furnaces
    "permeability": "perm, perm index, gas permeability, permeabilität, durchgasung, permeabilidad, permeabilidade, "
    "透气性指数, 透气性, 透气指数, газопроницаемость, 通気性",
    "blast_flow_nm3_min": "blast volume, blast rate, cold blast flow, cold blast volume, hot blast flow, wind, "
    "wind rate, wind volume, wind flow, windmenge, caudal de viento, "
    "冷风流量, 风量, 送风流量, 入炉风量, расход дутья, 送風量",
    "blast_pressure_kpa": "hot blast pressure, hbp, wind pressure, winddruck, heißwinddruck, 热风压力, 风压, "
    "давление дутья, давление горячего дутья, 送風圧力",
    "top_pressure_kpa": "top gas pressure, furnace top pressure, gichtdruck, gichtgasdruck, 顶压, 炉顶压力, "
    "давление колошникового газа, давление на колошнике, 炉頂圧力",
    "pressure_drop_kpa": "dp, delta p, δp, total dp, differential pressure, total pressure drop, pressure difference, "
    "druckverlust, differenzdruck, 全压差, 压差, перепад давления, общий перепад",
    "blast_temp_c": "hot blast temperature, hbt, wind temperature, windtemperatur, heißwindtemperatur, 热风温度, 风温, "
    "температура дутья, 送風温度",
    "oxygen_enrichment_pct": "enrichment, oxygen enrichment rate, sauerstoffanreicherung, 富氧率",
    "coal_injection_t_h": "pci, pci rate, coal rate, coal injection rate, pulverized coal, kohleeinblasung, 喷煤量, "
    "设定喷煤量, 实际喷煤量, расход пут",
    "charging_rate_per_h": "charges per hour, charge rate, 料速, 小时料批",
    "flame_temp_c": "raft, tft, adiabatic flame temperature, theoretical flame temperature, flammentemperatur, "
    "理论燃烧温度",
    "top_temp_c": "top gas temperature, gichtgastemperatur, 顶温, 炉顶温度, 平均顶温, температура колошника",
    "stave_temp_difference_c": "stave dt, stave delta t, 冷却壁温差, 水温差",
    "stock_level_m": "stockline, stock line level, burden level, teufe, 料线, 探尺, уровень засыпи",
    "coke_rate_kg_t": "koksrate, koksverbrauch, 焦比, расход кокса",
    "top_gas_co_pct": "co, gas co, gichtgas co, 煤气co",
    "top_gas_co2_pct": "co2, gas co2, gichtgas co2, 煤气co2",
    "top_gas_h2_pct": "h2, gas h2, gichtgas h2, 煤气h2",
    # Converters
    "crew": "team, shift crew, shift team, crew id, crew no, mannschaft, schichtgruppe, 班组, 班别, бригада",
    "vessel": "aggregat, ld no, "
    "vessel no, vessel id, vessel number, converter, converter no, converter id, converter number, bof, "
    "bof no, konverter, konverter nr, gefäß, 炉座, 炉座号, 转炉号, конвертер",
    "lance": "lance no, lance id, lance number, lanze, lanze nr, 氧枪号, 枪号",
    "heat_id": "heat, heat no, heat nr, heat number, heat num, melt, melt id, melt no, schmelze, schmelzennummer, "
    "schmelze nr, colada, corrida, coulée, 炉号, 炉次, 炉次号, 熔炼号, плавка, номер плавки",
    "tapped_at": "tap time, tapping time, tapped, tap datetime, tap start, tap end, abstich, abstichzeit, 出钢时间, "
    "出钢时刻, 出钢开始时间, время выпуска",
    "grade": "steel quality, "
    "steel grade, grade code, güte, stahlgüte, stahlsorte, grado, 钢号, 牌号, 钢种, марка, марка стали",
    "lab_at": "lab time, analysis time, analysed at, analyzed at, reported at, result time, analysezeit, 化验时间, "
    "分析时间, время анализа",
    "p_pct": "p, end p, final p, tap p, turndown p, steel p, p end, p final, phosphor, "
    "fósforo, 终点p, 终点磷, 转炉终点p, 终点磷含量, фосфор",
    "hot_metal_t": "hot metal weight, hot metal mass, roheisen, arrabio, 铁水重量, 铁水量, 铁水装入量, чугун",
    "scrap_t": "scrap weight, schrott, chatarra, sucata, 废钢, 废钢量, 废钢重量, лом",
    "steel_t": "steel weight, tap weight, rohstahl, 钢水净重, 钢水重量, 出钢量, 钢水量",
    "hot_metal_c_pct": "c hot metal, 铁水c, 铁水碳",
    "hot_metal_si_pct": "si hot metal, 铁水si, 铁水硅",
    "hot_metal_p_pct": "p hot metal, 铁水p, 铁水磷",
    "hot_metal_s_pct": "s hot metal, 铁水s, 铁水硫",
    "hot_metal_temp_c": "roheisentemperatur, 铁水温度, температура чугуна",
    "end_temp_c": "end point temperature, tap temperature, turndown temperature, final temperature, endtemperatur, "
    "abstichtemperatur, 终点温度, 转炉终点温度, температура стали",
    "age": "converter age, vessel age, lining life, campaign heat, 炉龄",
    "blow_time_s": "blowing time, blow duration, blasdauer, blaszeit, 吹炼时间, 吹氧时间, 供氧时间, время продувки",
    "lime_kg": "burnt lime, quicklime, kalk, cal, chaux, 石灰, 活性石灰, 白灰, известь",
    "limestone_kg": "kalkstein, caliza, 石灰石, известняк",
    "dolomite_kg": "burnt dolomite, dololime, dolomit, 轻烧白云石, 白云石, доломит",
    "raw_dolomite_kg": "rohdolomit, 生白云石",
    "ore_kg": "iron ore, erz, 矿石, 铁矿石, руда",
    "dust_kg": "dust, briquettes, 除尘灰, 污泥球",
    "o2_total_nm3": "oxygen, total oxygen, oxygen volume, sauerstoff, 总氧量, 耗氧量, 供氧量, кислород",
    "o2_main_nm3": "main oxygen, main blow oxygen, 主吹氧量",
    "n2_total_nm3": "nitrogen, total nitrogen, stickstoff, 氮气量, азот",
    "ar_total_nm3": "argon, total argon, 氩气量, аргон",
    "slag_kg": "slag weight, schlacke, 渣量, шлак",
    "end_carbon_pct": "end point carbon, turndown carbon, tap carbon, 终点c, 终点碳, 转炉终点c",
    "oxygen_activity_ppm": "dissolved oxygen, active oxygen, 终点氧, 氧活度",
    "reblow": "reblows, nachblasen, 补吹, 补吹次数, додувка",
    "double_slag": "双渣",
}
_AFFIXES = (
    r"^(?:.*[/\\])?(?:bf|bof|ld|hochofen)\d*[-._:/\\ ]+|[._ ](?:pv|avg|valuey?)$"
    r"|^(?:utc|local)[_ ]?|[_ ]?(?:utc|gmt|local)$"
)
"""What historians put around a name: the unit's path, the kind of value, or the zone of a time."""
_SHORT_FORMS = {
    "temp": "temperature",
    "press": "pressure",
    "pres": "pressure",
    "vol": "volume",
    "wt": "weight",
    "idx": "index",
    "hm": "hotmetal",
    "hb": "hotblast",
    "oxygen": "o2",
    "phosphorus": "p",
    "phos": "p",
    "silicon": "si",
    "carbon": "c",
    "sulphur": "s",
    "sulfur": "s",
}


def words(name: str) -> list[str]:
    """Returns the words of a header in small letters."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).replace("%", " pct ").casefold())


def plain(name: str) -> str:
    """Returns one form for a header however it is cased, padded or punctuated."""
    return "".join(words(name))


def split_unit(header: str) -> tuple[str, str]:
    """Returns ("Blast pressure", "MPa") for "Blast pressure (MPa)". The unit is "" if there are no brackets."""
    parts = re.fullmatch(r"(.+?)\s*[(\[]([^()\[\]]*)[)\]]\s*", unicodedata.normalize("NFKC", header), re.DOTALL)
    return (parts[1], parts[2]) if parts else (header, "")


def _gist(name: str) -> str:
    return "".join(_SHORT_FORMS.get(word, word) for word in words(name))


@cache
def _meanings() -> dict[str, str]:
    meanings = {_gist(word): name for name, listed in _WORDS.items() for word in (name, *listed.split(","))}
    for signal in (*FURNACE_SIGNALS.values(), *CONVERTER_SIGNALS.values()):
        stem = re.sub(r"_(nm3_min|t_h|per_h|kg_t|kpa|pct|ppm|nm3|kg|[ctsm])$", "", signal.name)
        meanings |= {_gist(word): signal.name for word in (signal.name, signal.label, stem)}
    return meanings


@lru_cache(maxsize=10_000)
def recognise(header: str) -> tuple[str | None, str]:
    """Returns what a header usually means, if anything, and its unit: "Lime, t" gives ("lime_kg", "t")."""
    name, unit = split_unit(header.strip()[:200])
    if meaning := _meanings().get(_gist(name)):
        return meaning, unit
    name = re.sub(_AFFIXES, "", name, flags=re.IGNORECASE)
    if meaning := _meanings().get(_gist(name)):
        return meaning, unit
    for gap in reversed(list(re.finditer(r"[\s,_/]+", name))):
        if meaning := _meanings().get(_gist(name[: gap.start()])):
            ending = name[gap.end() :].replace("_", "/")
            return (meaning, ending) if is_unit(ending) else (None, unit)
    return None, unit


def meaning(header: str) -> str | None:
    """Returns the key, signal or part of a layout that a header usually means, if any."""
    return recognise(header)[0]


def furnace_meaning(header: str) -> str | None:
    """Returns what a header means at a furnace, where the only silicon is the hot metal's."""
    return "hot_metal_si_pct" if _gist(split_unit(header)[0]) in ("si", "sipct") else meaning(header)
