"""Weighs a prompt by its words alone: does it say anything, and does it lay down a rule?

A prompt in a language that these lists lack counts as an ordinary request, and so is still kept.
"""

FILLER, REQUEST, PREFERENCE, RULE = range(4)

# A prompt made of these alone only lets the agent go on.
_FILLER_WORDS = """
    ok okay k kk y n yes yeah yep yup no nope sure fine good great nice cool perfect awesome right
    alright all thanks thank thx ty you please pls go on ahead continue proceed resume carry keep
    going next do it that this sounds looks lgtm done and then now so again try retry for got hi
    hello hey hmm very much a lot lets let's that's to me agreed correct exactly where left off we
    sí si vale gracias continúa continua continuar sigue adelante dale por favor bien bueno muy
    oui non merci continuez continuer vas y d'accord daccord parfait allez s'il te vous plaît
    ja nein danke weiter mach bitte gut genau passt weitermachen
    sim não obrigado obrigada pode prossiga certo sì grazie avanti vai va bene procedi
    да нет ок хорошо спасибо продолжай продолжайте продолжить давай дальше ладно
    tak dalej dobrze evet tamam devam et ya lanjut oke vâng tiếp tục نعم حسنا شكرا تابع استمر
    हाँ हां ठीक है धन्यवाद जारी रखो रखें
"""
# The same, for scripts without spaces. Each stands before any that is a part of it.
_FILLER_PHRASES = """
    没问题 沒問題 下一步 知道了 就这样 继续 繼續 接着 可以 谢谢 謝謝 收到 明白 开始 好 的
    是 对 對 行 嗯 哦 吧 了 啊 呀 请 請 做 很 お願いします おねがいします
    ありがとうございます ありがとう ください 続けて 続行 進めて どうぞ はい いいえ うん 了解 です
    감사합니다 고마워 계속 진행 해주세요
    해줘 하세요 좋아요 좋아 네 예 응 해
"""
_RULE_WORDS = """
    never always must mustn't don't dont avoid forbidden remember important shouldn't
    nunca siempre jamás debes evita jamais toujours dois évite nie niemals immer musst darfst
    sempre mai никогда всегда нельзя обязательно
"""
_RULE_PHRASES = (
    *("do not", "must not", "should not", "from now on", "make sure", "not allowed", "off limits"),
    *(
        "不要",
        "不许",
        "不准",
        "不能",
        "不得",
        "禁止",
        "必须",
        "必須",
        "务必",
        "永远",
        "始终",
        "一定",
    ),
    *("千万", "记住", "绝不", "别动", "别改", "别碰", "别用", "ないで", "必ず", "絶対", "常に"),
    *("하지 마", "절대", "반드시", "항상"),
)
_PREFERENCE_WORDS = """
    only should use keep prefer instead without stop not no ensure leave rather need needs
    solo usa sin seulement utilise sans pas nur nicht kein keine ohne não только не используй
"""
_PREFERENCE_PHRASES = ("只", "应该", "使用", "保持", "改用", "需要", "不用", "だけ", "使って")
_MAX_FILLER_CHARS = 80


def weight_of(prompt: str) -> int:
    text = prompt.casefold().replace("\u2019", "'").strip()
    marks = {ord(char): " " for char in set(text) if _is_punctuation(char)}
    words = text.translate(marks).split()
    if len(text) <= _MAX_FILLER_CHARS and _is_filler(text, words):
        return FILLER
    for weight, single, phrases in (
        (RULE, _RULE_WORDS, _RULE_PHRASES),
        (PREFERENCE, _PREFERENCE_WORDS, _PREFERENCE_PHRASES),
    ):
        if not set(single.split()).isdisjoint(words) or any(each in text for each in phrases):
            return weight
    return REQUEST


def _is_punctuation(char: str) -> bool:
    is_vowel_sign = "\u0900" <= char <= "\u0eff"  # Which Python does not count as a letter.
    return not (char.isalnum() or char == "'" or is_vowel_sign)


def _is_filler(text: str, words: list[str]) -> bool:
    if text.startswith("/") and text[1:].replace("-", "").isalpha():  # A host's own command.
        return True
    rest = " ".join(words)
    if not rest.isascii():
        for phrase in _FILLER_PHRASES.split():
            rest = rest.replace(phrase, " ")
    filler = set(_FILLER_WORDS.split())
    # A lone digit or letter picks from a list that the journal does not have.
    return all(word in filler or (len(word) == 1 and word.isascii()) for word in rest.split())
