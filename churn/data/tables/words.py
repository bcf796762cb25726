"""What the names of raw tables and their columns suggest, as patterns for `names.suggests`."""

import re
from collections.abc import Iterable

_PERSON = (
    "customer|cust|client|cliente|account|acct|user|usuario|subscriber|member|membre|socio|kunden?"
    "|klant|klient|kund|person|party|student|patient|player|buyer|shopper|donor|guest|household"
    "|mitglieds?|policyholder|company|org|organi[sz]ation|tenant"
    "|müşteri|musteri|клиента?|顧客|客户|会員|会员"
)
_NUMBER = (
    "id|uuid|guid|no|nr|num|number|nummer|numero|número|key|code|codigo|código|cod|ref|番号|编号"
)
_CONTRACT = "subscription|sub|contract|policy|membership|vertrags?|contrato|contrat|abo|abonnement"
_ORDER = (
    "order|purchase|invoice|transaction|sale|receipt|payment|charge|booking|donation|bestellung"
    "|bestell|rechnung|auftrag|pedido|compra|venda|venta|factura|commande|facture|ordine|заказ"
)

CUSTOMER = rf"^(({_PERSON})s?(unique)?({_NUMBER})?|({_NUMBER})(d[eou]l?)?({_PERSON})|[cu]id)$"
CUSTOMERS = rf"({_PERSON})s?$"
CONTRACT = rf"^(({_CONTRACT})({_NUMBER})?|({_NUMBER})(d[eou]l?)?({_CONTRACT}))$"
CONTRACTS = "subscri|contra[ct]|polic|membership|vertr|abo|assinatura|suscrip"
ORDERS = _ORDER
TICKETS = "ticket|complaint|incident"
CURRENCY = "^(currency(code)?|w[aä]hrung|moneda|moeda|devise|valuta)$"
JOINED = "start|sign|join|since|regist|enrol|birth"
KEY = rf"({_NUMBER})$|^({_NUMBER})|^({_ORDER})$"
THING = r"product|item|sku|stock|article|artikel|produ[ci]?to|produit|store|shop|plan|zip|post"
GUEST = r"^(0+|-1|guest|gast|anonym(ous|e)?|unknown|walk.?in|invitado|invité|[-?])$"

TIME = rf"{_ORDER}|event|creat|open|submit|occur|^(date|time|timestamp|datum|fecha|data|day|ts)$"
STAMP = r"^(ts|t|at|when|epoch|day)$|time$|unix"
START = (
    "start|begin|inicio|início|d[eé]but|inizio|alta|issue|inception|effective|activat|from$|начал",
    "creat|sign|join|subscri|enrol|since|open|regist|eintritt|abschluss",
)
"""The surest first, as in `END`."""
END = (
    r"^end|(?<!^s)(?<!att)(?<!susp)end(ed|e)?(date|datum|at|on|dt|time)?$|terminat|^(date|fecha|data)?(de)?fi[mne]$|^validto$"
    "|churn|exit|left|leav(e|ing)|^quit|lapse|stop|baja|austritt|оконч",
    "cancel|kündig|kuendig|r[eé]sili|deactivat|disdetta|opzeg|clos",
    "expir|until|ablauf",
)
NO_BOUND = "trial|birth|dob|next|last|updat|modif|renew|current"
"""Dates that neither start nor end a subscription."""

_PRICE = "price|preis|precio|pre[cç]o|prix|prezzo|prijs|fiyat|цена|単価|单价"
AMOUNT = (
    "mrr|monthly(fee|price|charge|revenue|amount|cost|rate|premium)",
    "(?<!sub)total|revenue|sales|spend|spent|umsatz|gesamt",
    "amount|amt|value|betrag|importe|monto|valor|montant|importo|bedrag|tutar|сумма|金額|金额",
    "^net(to)?$|summe$|(bestell|waren|auftrags)wert",
    "^(gross|brutto)$",
    _PRICE,
    "fee|charge|cost|premium|dues|beitrag|geb[uü]hr|cuota|mensalidade|tarif|paid|^arr|usd|eur|gbp",
)
NO_AMOUNT = (
    "tax|vat|discount|shipping|freight|refund|face|insured|credit|limit|loan|balance|count$|score"
    "|percent|pct|items|quantity|qty|units|hours|minutes|seconds|secs|days|months|lifetime|ltv"
    "|bytes|steps|points|views|clicks|duration|time$|weight|distance"
)
UNIT_PRICE = rf"^(?!.*(total|gesamt|line(?!item)|extended)).*({_PRICE}|unit)"
QUANTITY = r"quantit|qty|^units$|menge|anzahl|cantidad|quantidade|qtd|aantal|adet|количество|数量"
MONTHLY = "mrr|month|monat|mensu|mensal"
YEARLY = "^arr|annual|year|jahr|anual|annuel"
INTERVAL = "interval|frequen|cycle|billing|period|cadence|zahlweise|intervall"
INTERVAL_COUNT = "^(plan|price|billing)?(interval|period)count$"
_INTERVAL_MONTHS = {
    r"week(ly)?": 12 / 52,
    r"month(ly)?|monatlich|mensu[ae]l|mensal": 1.0,
    r"quarter(ly)?|viertelj.hrlich|trimestr\w+": 3.0,
    r"(semi|half).?(annual|year)(ly)?|halbj.hrlich|semestr\w+": 6.0,
    r"(year|annual)(ly)?|j.hrlich|anual|annuel": 12.0,
}
REFUND = r"^(refund|return|credit.?note|chargeback|storno|gutschrift|retoure|devoluci.n|reembolso)$"
FAILED = r"^(payment.?)?(failed|failure|declined|denied|rejected|fehlgeschlagen|abgelehnt)$"
CANCELLED = r"^(cancell?ed|void(ed)?|storniert|cancelado|annul.e?)$"
IS_REFUND = r"^is(refund|return)$"

STATE = r"^(?!marital|civil|employ|home|resid|job).*(status|statut)$|^(estado|situa[cç][aã]o)$"
AFTERWARDS = (
    r"churn|attrit|(cancel|lapse|terminat|exit|^end)(l?ed|l?ation|ion)?(flag|reason|type)?$"
    r"|^(is)?active$|(up|down)grade(d|flag)$|refunded|returned|disputed|erstattet"
)
AT_CLOSING = "satisf|csat|rating|resol|solved"
NOUN = (
    r"(orders|purchases|invoices|transactions|payments|sales|bookings|donations|visits|tickets"
    r"|logins|sessions|calls)$"
)


def interval_months(values: Iterable[str]) -> dict[str, float]:
    """The months for each of those values that names an interval of billing."""
    return {
        value: months
        for value in values
        for pattern, months in _INTERVAL_MONTHS.items()
        if re.fullmatch(pattern, value.strip().lower())
    }
