"""What a column's name suggests. The patterns read names without case, spacing or punctuation."""

import re
from collections.abc import Iterable

from churn.spelling import name_key

_WHO = (
    "customer|cust|client|cliente|account|acct|acc|user|subscriber|subscription|member|kunden?"
    "|contract|policy|policyholder|person|party|student|patient|employee|player"
)
_NUMBER = "id|uuid|guid|no|nr|num|number|nummer|num[eé]ro|key|code|codigo|cod|ref|identifier"
_CHURN = "churn|attrit|evas[aã]o|отток|流失|解約|이탈"
_LEAVING = (
    f"{_CHURN}|exit|cancel|lapse|left|leave|defect|terminat|unsubscrib|abandon|baja|kündig|kuendig"
    "|résili|resili"
)

CUSTOMER_ID = rf"^(({_WHO})({_NUMBER})|({_NUMBER})(d[eo])?({_WHO})|customer|client|cliente|kunde)$"
SUBSCRIPTION_ID = (
    rf"^((subscription|sub|contract|agreement|line|sim|service|policy|membership|vertrags?)"
    rf"({_NUMBER})|({_NUMBER})(d[eo])?(subscription|contract|contrato?|policy)|msisdn)$"
)
_PERSON = "customer|cust|client|cliente|kunden?|policyholder|person|party|household"
_ACCOUNT = f"{_PERSON}|account|acct|acc|user|subscriber|member"
PERSON_ID = rf"^(({_PERSON})({_NUMBER})?|({_NUMBER})(d[eo])?({_PERSON}))$"
ACCOUNT_ID = (
    rf"{PERSON_ID}|^((billing|parent|master)?({_ACCOUNT})({_NUMBER})|({_NUMBER})({_ACCOUNT}))$"
)
SOME_ID = r"(?<!pa)(?<!val)(?<!andro)(?<!cov)(?<!hybr)(?<!liqu)(?<!vo)id$|^(key|ref|reference)$"
ROW_COUNTER = r"^(row(number|num|no|id|index)?|index|idx|unnamed\d+|s[lr]?no|)$"
LABEL = (
    rf"^({_WHO})?(is|has|will|did|是否)?({_LEAVING})(e?d|led|s|r|er|ion|lation|ou|t|o)?"
    r"(flag|label|value|status|yn|ind|(in|within|next)?\d*(d|days?|m|months?))?$"
)
_NEUTRAL = (
    rf"{_WHO}|is|has|will|did|是否|target|label|flag|value|status|class|actual|binary|bool|yn|y"
    r"|ind(icator)?|in|within|next|last|this|\d|[dm]|(day|week|month|quarter|year)s?"
)
MEANS_LEFT = (
    rf"{LABEL}|^({_NEUTRAL})*({_LEAVING}|gek(ü|ue)ndigt|gone|lost|quit|departed|dropout|droppedout|surrender)"
    rf"(e?d|led|s|r|er|ion|lation|é)?({_NEUTRAL})*$"
)
"""A yes under such a name means "left". Any other word, as in `not_churned`, may reverse it."""
ABOUT_CHURN = _CHURN
"""Unlike `left` or `cancel`, these words are about nothing else."""
ABOUT_LEAVING = _LEAVING
NOT_A_LABEL = r"reason|date|score|prob|risk|category|ed(at|on)$"
SOME_OUTCOME = r"^(label|target|outcome|class|y)$|status$"
MONTH = (
    r"month|period|snapshot|asof|extract|report"
    r"|^(date|ym|yyyymm|m[eê]s|monat|mois|месяц|月|dt|ds)$"
)
YEAR = r"^(report(ing)?|snapshot|period|calendar)?(year|yr|yyyy|jahr|a[nñ]o|ann[eé]e|год|年)$"
DATE = (
    r"(?<!up)(?<!candi)(?<!man)(?<!vali)date|(sign|set|start|top|follow|pick)update"
    r"|datum|fecha|дата|tarih|日付|日期|(ed|signup)(at|on)$|timestamp|birthday"
    r"|^(dob|joined|created|signup|(customer|member)since)$"
)
MOMENT = rf"{DATE}|((period|trial|term)(start|end)|login|seen|updated?|modified|expiry|expires)$"
QUANTITY = (
    r"(amount|(?<!ac)count|total|charges?|price|revenue|spend|balance|days|minutes|calls|bytes"
    r"|salary|income|cents|seconds)$"
)
SO_FAR = r"(?<!pa)ytd|qtd|(year|quarter)todate|(this|current)(year|quarter)"
CODE = (
    r"zip(code)?$|post(al)?code|postal$|areacode|pincode|^(plz|cep)$|postleitzahl|(?<!con)version$"
)
PHONE = (
    r"(phone|mobile|msisdn|whatsapp|^tel|^cell|^fax|telefon[eo]?|celular|contact)"
    r"(no|nr|num|number|\d)?$"
)
SOME_NAME = r"(?<!city)(?<!town)(?<!plan)(?<!product)(?<!store)(?<!branch)(?<!county)name$"
PERSON = (
    rf"^({_WHO}|contact|holder|owner|billing|first|last|middle|given|family|full|sur|fore|nick|vor"
    r"|nach|f|l|company|display)?name$|(first|last|full|sur)name$"
    r"|^(nome|nombre|nom|prenom|apellidos?|sobrenome)(completo|(d[eo]l?)?cliente?)?$"
)
GREETING = r"salutation|greeting|dear|anrede|knownas|preferredname"
STAFF = r"(?<!home)owner$|(rep|manager|agent|csm|salesperson|contact|(created|modified)by)$"
ADDRESS = (
    r"address(line)?\d?$|street|adresse|endere[cç]o|direcci[oó]n|^(iban|ssn|cpf|passport)"
    r"|^(last|login|client)?ip$|card(no|num|number)$|socialsecurity|national(id|no|number|insurance)|taxid"
)
REMARK = r"comment|notes?$|remark|feedback|description|freetext|transcript|verbatim|review"


def suggests(name: str, pattern: str) -> bool:
    """`profile.age`, `Age (years)` and Salesforce's `Age__c` are also read as `age`."""
    key = name_key(name)
    bare = name_key(re.sub(r"(?i)__c$|(?<=.)\(.*\)", "", name))
    forms = {key, bare, bare.rpartition(".")[2] or bare}
    return any(re.search(pattern, re.sub(r"\W", "", form)) for form in forms)


def year_among(columns: Iterable[str]) -> str | None:
    """The one column that could hold the year of a month which stands alone."""
    found = [name for name in columns if suggests(name, YEAR)]
    return found[0] if len(found) == 1 else None
