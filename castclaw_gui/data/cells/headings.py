"""Classifies column headings by keyword, in the languages that exports most often use."""

import re
import unicodedata
from functools import lru_cache

_KEYWORDS_BY_KIND = {
    "date": "date dates datetime timestamp ts ds dt datum data fecha dato tarih päivämäärä ymd "
    "yyyymmdd yyyymm yearmonth epoch unix unixtime zeitstempel zeitpunkt zeitraum horodate dag "
    "tid tanggal ngày дата 日期 年月 日付 날짜 일자 일시 日時",
    "clock": "time zeit uhrzeit tijd tempo czas aika klokkeslett hhmm hrmn "
    "время 时间 時間 时刻 時刻 시간",
    "year": "year years yr yyyy yy jahr année annee an año ano anno anio jaar år rok vuosi yıl "
    "tahun év год 年 년 연도",
    "quarter": "quarter qtr quartal trimestre kwartaal kvartal kwartał квартал 季度 분기",
    "month": "month mon mo mm mnth monat mois mes mês mese maand månad måned miesiąc kuukausi ay "
    "bulan месяц 月 월",
    "week": "week wk isoweek weekofyear woche kw kalenderwoche semaine semana settimana vecka uge "
    "uke tydzień неделя 周 週",
    "day": "day dy dd doy dayofyear tag jour día dia giorno dag dzień день 日 일",
    "hour": "hour hours hr hh he hourending stunde heure heures hora ora uur timme godzina godz "
    "saat час 小时 时 時",
    "minute": "minute min mi mn minuto minuten 分",
    "period": "period periods periode période periodo período perioden interval sp isp ptu mtu "
    "slot block halfhour период 时段 コマ",
    "weekday": "weekday dow dayofweek wochentag 星期 曜日",
    "end": "end ending ended to until bis fin hasta tot he hourending 结束",
    "late": "due ship shipped shipping delivered updated modified expiry expires birth revised "
    "paid fulfilled cancelled canceled closed",
    "issue": "issue issued issuance published publish publication vintage asof origin cutoff run "
    "init made release released realtime created creation 发布",
    "utc": "utc gmt",
    "code": "id ids code no nr key sku zip postcode lat latitude lon lng longitude coordinate "
    "decimals unnamed 编号 代码 序号",
    "group": "store shop item product dept station",
    "phone": "phone telephone tel mobile cell fax telefon téléphone teléfono telefono 电话 手机",
    "address": "address street addr strasse adresse rue dirección calle indirizzo 地址",
    "address code": "zip zipcode postcode postalcode plz postleitzahl 邮编 housenumber houseno "
    "hausnummer streetnumber",
    "duration": "duration elapsed wait waiting handle handling talk hold aht runtime uptime "
    "downtime spent worked length dauer durée duración durata 时长",
    "flag": "flag is holiday working workingday weekend status quality",
    "record": "invoice order transaction receipt ticket 订单",
    "amount": "sales sale sold quantity qty amount revenue units total orders count visits "
    "turnover profit spend debit credit umsatz menge betrag anzahl ventes montant quantité "
    "ventas importe cantidad vendas 销量 销售 金额 数量 売上",
    "level": "price rate temperature temp humidity pressure speed level balance index average avg "
    "mean percent ratio discount unit preis prix precio temperatur 价 温度",
    "measure": "value values actual close load demand consumption price wert valeur valor 负荷",
    "forecast": "forecast predicted prediction prognose plan budget 预测",
    "total": "total totals sum subtotal average mean gesamt summe insgesamt totale totaal итого "
    "всего 合计 总计 合計",
}
TOTAL_LABEL_PATTERN = rf"(?i)^(grand )?(all|{'|'.join(_KEYWORDS_BY_KIND['total'].split())}):?$"
TOTAL_WORD_PATTERN = rf"(?i)(^|\PL)(all|{'|'.join(_KEYWORDS_BY_KIND['total'].split())})($|\PL)"
_KEYWORD_SETS = {kind: frozenset(words.split()) for kind, words in _KEYWORDS_BY_KIND.items()}
TIME_KINDS = frozenset(
    {"date", "clock", "year", "quarter", "month", "week", "day", "hour", "period"}
)
_STOP_WORD_TEXT = (
    "of the in at de del du la number num no nr id local utc gmt lst est cet calendar fiscal "
    "iso start starting begin beginning end ending settlement trading delivery opr operating "
    "ref reference report decimal name code index arrival nth"
)
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())


@lru_cache(maxsize=20_000)
def split_words(name: str) -> tuple[str, ...]:
    """Return the case-folded words of `name`, split at camel case and non-letters."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return tuple(re.findall(r"[^\W\d_]+", spaced.casefold().replace("as of", "asof")))


@lru_cache(maxsize=20_000)
def classify_heading(name: str) -> frozenset[str]:
    """Return every kind of which `name` contains a keyword."""
    parts = split_words(name)
    # Chinese, Japanese and Korean put no space between words.
    cjk_text = "".join(part for part in parts if part[-1] >= "\u3040")
    return frozenset(
        kind
        for kind, keywords in _KEYWORD_SETS.items()
        if not keywords.isdisjoint(parts)
        or (cjk_text and any(keyword in cjk_text for keyword in keywords if keyword >= "\u3040"))
    )


def has_only_kinds(name: str, *expected_kinds: str) -> bool:
    """Return whether `name` has one of `expected_kinds`, and otherwise only time or stop words.

    For the kind "hour", "Delivery hour" qualifies and "Hours worked" does not.
    """
    stripped_name = re.sub(r"\(.*?\)|\[.*?\]", "", name)
    content_words = [word for word in split_words(stripped_name) if word not in _STOP_WORDS]
    word_kinds = [classify_heading(word) for word in content_words]
    are_short = all(len(word) <= 5 for word in content_words if word[-1] >= "\u3040")
    are_all_allowed = all(kind & (TIME_KINDS | set(expected_kinds)) for kind in word_kinds)
    return are_short and are_all_allowed and any(kind & set(expected_kinds) for kind in word_kinds)
