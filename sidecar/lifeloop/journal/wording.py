"""Weighs the user's words by their wording alone: how likely are they to matter later?

A prompt in a language that these lists lack counts as an ordinary request, and so is still kept.
The patterns are compiled only when used, since the host waits for every hook.
"""

import re
from functools import cache

from lifeloop.formats.pastes import typed_part
from lifeloop.formats.search_words import STOP_WORDS, pieces_of

FILLER, REQUEST, REMARK, PREFERENCE, RULE = range(5)
# Added to the weight of words that may take back something said before.
WITHDRAWS = 8
_CUT = " […] "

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
# In each list of cues, `_` joins the words of a phrase, and `^` is the start of a sentence.
_CUES = {
    RULE: """
        never always must mustn't don't dont do_not ^avoid forbidden ^remember shouldn't should_not
        from_now_on going_forward in_future in_the_future in_general every_time whenever no_more
        please_avoid not_allowed off_limits as_a_rule i_told_you i_did_not_say i_didn't_say
        i_didn't_ask nunca siempre jamás debes evita jamais toujours dois évite nie niemals immer
        musst darfst sempre mai никогда всегда нельзя обязательно
        不要 不许 不准 不能 不得 禁止 必须 必須 务必 永远 始终 一定 千万 记住 绝不 别动 别改 别碰
        别用 ないで 必ず 絶対 常に 하지_마 절대 반드시 항상
    """,
    PREFERENCE: """
        prefer preferred rather instead should i_want we_want do_want i'd_like would_like make_sure
        ensure keep in_mind convention by_default important and_not ^use we_use let's_use lets_use
        please_use ^not ^no ^only ^stop not_correct not_right that's_wrong
        forget_what changed_my_mind no_longer we_moved we_switched ^you_can ^you_may ^switch
        no_need avoid we_don't_need let's_not lets_not also_want don't_want dont_want
        solo usa seulement utilise nur только используй 只 应该 保持 改用 不用 だけ 使って
    """,
    REMARK: """
        use only need needs not no without leave first before same both every any let's lets
        better wrong doesn't can't won't isn't i_think i_mean because
        sin sans pas nicht kein keine ohne não не 使用 需要
    """,
}
# These say nothing of what is wanted, though they hold a cue. Nor does a reason or an aim.
_NO_CUES = (
    r"\b(?:never ?mind|no (?:idea|problem|worries)|not sure|keep going"
    r"|(?:i|they|it|tests?|that) (?:\w+ )?(?:don'?t|do not|never|always)(?! want| like| use)"
    r"|(?:so that|so|because|if) (?:we|you) (?:don'?t|do not)"
    r"|(?:don'?t|do not) (?:know|think|see|understand|have|get|worry|we|you))\b"
)
_WITHDRAWALS = """
    scratch_that strike_that never_mind nevermind ^forget forget_what forget_about forget_that
    ^ignore ignore_what ignore_my disregard no_longer anymore any_more changed_my_mind
    change_of_plan second_thought second_thoughts take_that_back take_it_back take_back ^actually
    after_all you_can you_may it's_ok it's_okay it's_fine is_fine is_ok is_okay are_fine fine_to
    ok_to okay_to go_ahead feel_free is_allowed are_allowed lifted lift withdraw withdrawn revoke
    nvm ^oops undo_that cancel_that just_kidding no_need ignore_that ^skip moved_to switched_to
    that_rule the_rule i_was_wrong ^correction switch_to
    olvida ya_no ya_puedes oublie finalement vergiss nicht_mehr doch забудь больше_не можно
    改用 算了 不再 取消 忘了 可以 撤回 取り消 やっぱり 취소
"""
# With these, words speak of other words, and not of any subject.
_ABOUT_WORDS = "scratch ignore forget disregard oops sorry nvm last previous message said mind rule"
_PIN_OPENINGS = r"(?i)[\W_]*(?:please\W+)?(?:remember[*_\s]*[:\uff1a]|from\s+now\s+on\b)\W*\w"
_UNPIN_OPENING = r"(?i)[\W_]*(?:please\W+)?forget[*_\s]*[:\uff1a][*_\s]*"
_ASKING = (
    r"\W*(?:(?:q|btw|question|quick question|ok|okay|and|but|so|hmm)\W+)*(?:what|why|how|when|where"
    r"|which|who|is|are|was|were|do(?:n't)? (?:we|you|i)|does|did|(?:can you )?explain)\b"
)
# A question that asks for work; words about the matter in hand; and words about more than that.
_POLITE = r"\b(?:can|could|would|will) (?:you|we)\b|please|let'?s"
_WONDERING = (
    r"(?:(?:so|but|and|or|ok)\W+)?(?:should(?:n't)? (?:we|i|it|\w+ be)|do you|what is|why|how do)\b"
)
_PASSING = (
    r"#\d|https?://|\b(?:for now|right now|yet|wait|maybe|perhaps|this one|don'?t forget"
    r"|should be (?:ok|fine)|^(?:yes|ok)\W+but)\b"
)
_LASTING = r"\b(?:always|never|from now on)\b"
_POINTER = r"https?://[!-~]+|(?<!\S)(?:/[\w:-]+|[!-~]+/)(?!\S)"
_SENTENCE_END = r"(?<=[.!?])(?<!\b\d\.)(?<!e\.g\.)(?<!i\.e\.)\s+|(?<=[。\uff01\uff1f])|\n+"
_MAX_FILLER_CHARS = 80
_PLAIN_SHARE = 0.6
# Past each of these lengths, prose is more likely a pasted review or plan than an instruction.
_LONG_CHARS = (600, 2000)


def asks_for_a_pin(text: str) -> bool:
    return bool(re.match(_PIN_OPENINGS, text[:200]))


def words_to_unpin(text: str) -> str:
    """What follows an opening `forget:`, or else nothing."""
    opening = re.match(_UNPIN_OPENING, text[:200])
    return text[opening.end() :] if opening else ""


def same_words(text: str) -> str:
    """Equal for two pins that differ only in spacing, letter case or how they were asked for."""
    plain = " ".join(text.casefold().split())
    return re.sub(r"^(?:remember|from now on)\W+", "", plain).rstrip(".!")


def holds_every_word(text: str, wanted: str) -> bool:
    """False for words such as "it" or "that rule", which could mean anything."""
    held = {*_words(_plain(text))}
    return bool(topic_of(wanted)) and all(
        word in held or (word >= "\u2e80" and word in text) for word in _words(_plain(wanted))
    )


def is_question(text: str) -> bool:
    """Whether it only asks to be told something. "Can you add it?" asks for work."""
    return bool(re.match(_ASKING, _plain(text)))


def weight_of(text: str, *, settles: bool = False) -> int:
    """`settles` is for an answer or a refusal, which decides something however short it is."""
    plain = _plain(text)
    if len(plain) <= _MAX_FILLER_CHARS and _is_filler(plain):
        return REQUEST if settles else FILLER
    typed = typed_part(text)
    weights = [_weigh(sentence) for sentence in sentences_of(typed)]
    level = max((weight % WITHDRAWS for weight in weights), default=REQUEST)
    if settles and level < PREFERENCE and not typed.rstrip().endswith("?"):
        level += 1
    level = max(REQUEST, level - sum(len(typed) > each for each in _LONG_CHARS))
    return level + (WITHDRAWS if any(weight > WITHDRAWS for weight in weights) else 0)


def sentences_of(text: str) -> list[str]:
    return [each for part in re.split(_SENTENCE_END, text) if (each := " ".join(part.split()))]


def gist_of(text: str, max_chars: int, topic: frozenset[str] = frozenset()) -> str:
    """A text's weightiest typed sentences, or those on a topic, on one line.

    Sentences without a cue fill only a part of the room, which is so left for other texts.
    """
    plain_chars = int(max_chars * _PLAIN_SHARE)
    if len(whole := " ".join(text.split())) <= plain_chars:
        return whole
    sentences = sentences_of(typed_part(text)) or [whole]
    worths = {
        at: (len(topic and topic & topic_of(sentence)), _weigh(sentence), -at)
        for at, sentence in enumerate(sentences)
    }
    kept: dict[int, str] = {}
    for at in sorted(worths, key=worths.__getitem__, reverse=True):
        limit = max_chars if worths[at][1] > REQUEST else plain_chars
        # Half a sentence may say the opposite of the whole, so the first may run over.
        if not kept or sum(map(len, [*kept.values(), sentences[at]])) <= limit:
            kept[at] = shortened(sentences[at], 2 * max_chars)
    gist = "".join((" " if at - 1 in kept else _CUT) + kept[at] for at in sorted(kept))
    if whole.startswith(sentences[min(kept)]):
        gist = gist.removeprefix(_CUT)
    return (gist if whole.endswith(sentences[max(kept)]) else gist + _CUT).strip()


def shortened(text: str, max_chars: int) -> str:
    """The start of a text, on one line."""
    text = " ".join(text[: 4 * max_chars].split())
    return text if len(text) <= max_chars else f"{text[:max_chars].rstrip()}…"


def topic_of(text: str) -> frozenset[str]:
    """The starts of the words that say what a text is about."""
    words = set(pieces_of(_plain(text))) - _empty_words()
    return frozenset(map(_stem, words))


def subject_of(text: str) -> frozenset[str]:
    """The topic of the user's own words, without pastes, links, folders or commands' names."""
    return topic_of(re.sub(_POINTER, " ", typed_part(text)))


@cache
def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:ing|ed|er|es|e|s)$", "", word)[:5]


@cache
def _empty_words() -> frozenset[str]:
    cues = " ".join(_CUES.values()).replace("^", "").split()
    return STOP_WORDS.union(_FILLER_WORDS.split(), cues, ("don", "let"), _ABOUT_WORDS.split())


def _weigh(sentence: str) -> int:
    plain = _plain(sentence)
    if re.search(r"\.\w+:\d+:", plain):  # It is a program's message.
        return REQUEST
    meant = _words(re.sub(_NO_CUES, "-", plain))
    level = next((level for level, cues in _CUES.items() if _holds(meant, cues)), REQUEST)
    if re.match(_WONDERING, plain) or (plain.endswith("?") and not re.search(_POLITE, plain)):
        return max(REQUEST, level - 2)
    if level > REQUEST and re.search(_PASSING, plain) and not re.search(_LASTING, plain):
        level -= 1
    return level + (WITHDRAWS if _holds(_words(plain), _WITHDRAWALS) else 0)


def _holds(words: list[str], cues: str) -> bool:
    singles, phrases, unspaced = _sorted_out(cues)
    line = f"_^{'_'.join(words[:2])}_ _{'_'.join(words)}_"
    wanted = phrases if line.isascii() else phrases + unspaced
    return not singles.isdisjoint(words) or any(map(line.__contains__, wanted))


@cache
def _sorted_out(cues: str) -> tuple[set[str], list[str], list[str]]:
    """Single words; phrases; and those of scripts that put no spaces around words."""
    spaced = {cue for cue in cues.split() if cue < "\u2e80"}
    phrases = {cue for cue in spaced if "_" in cue or "^" in cue}
    return spaced - phrases, [f"_{cue}_" for cue in phrases], [*set(cues.split()) - spaced]


def _plain(text: str) -> str:
    return text.casefold().replace("\u2019", "'").strip()


def _words(text: str) -> list[str]:
    """The range has the vowel signs of Indic scripts, which Python does not count as letters."""
    return re.findall(r"[\w'\u0900-\u0eff]+", text.replace("_", " "))


def _is_filler(text: str) -> bool:
    if text.startswith("/") and text[1:].replace("-", "").isalpha():  # A host's own command.
        return True
    rest = " ".join(_words(text))
    if not rest.isascii():
        for phrase in _FILLER_PHRASES.split():
            rest = rest.replace(phrase, " ")
    filler = set(_FILLER_WORDS.split())
    # A lone digit or letter picks from a list, and says nothing without it.
    return all(word in filler or (len(word) == 1 and word.isascii()) for word in rest.split())
