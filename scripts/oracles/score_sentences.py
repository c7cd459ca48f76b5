"""Pairs of hypothesis and reference that were written to reach each rule of sacreBLEU."""

PAIRS = [
    ("The cat sat on the mat.", "The cat sat on the red mat."),
    ("the the the the cat", "The cat saw the other cat"),
    ("It costs $3.50, or 1,000.5 yen.", "It costs $ 3.50 , or 1,000.5 yen in 2024."),
    (".5 of a..5 and 3..b,,7 ...", " .5 of a. .5 and 3. .b, ,7 in 5. "),
    ("pages 10-12, a well-known 3--4 -5", "pages 10 - 12, a well - known 3-4"),
    ("don't {x|y} [a\\b] ^_`~ #1 (a*b+c/d)", 'don\'t {x} [a] :;<=>?@ 5% "so"!'),
    ("&quot;Hi&quot; &amp;lt; &amp;quot; &gt; &apos;", '"Hi" < & quot ; > &AMP; &amp;amp;'),
    ("a<skipped>b <skip<skipped>ped> c", "ab <SKIPPED> &lt;skipped&gt; c"),
    ("no\u00a0break\u2009thin\u3000wide\ttab", "no break\u202fthin\u1680wide\u205ftab\u2028"),
    ("a\x0bb\x0cc\x1cd\x1fe\x85f\rg", "a b c d e f\u2029g\u2000h\u200ai"),
    ("zero\u200bwidth \u180e nul\x00byte", "\ufeffzero width \u180e nul byte"),
    ("", "Nothing was translated."),
    ("The reference is empty.", " "),
    ("Yes indeed", "Yes"),
    ("\u00a0.5 \u0663.\u0664 \u00e9.\u00e9,5.\u2003", "\u00a0,5 \u0663 . \u0664 e\u0301.\u00e9"),
    ("ΟΔΟΣ ΣΟΦΟΣ. İSTANBUL STRAẞE Ǆ", "οδος σοφος. i\u0307stanbul straße ǆ"),
    ("他说\uff1a“今天下雨。”—GPU用了3.5秒…", "他说\uff1a“明天下雨。”GPU 用了 3.5 秒€5→x"),
    ("猫がソファーで寝ている。", "猫はソファーの上で寝ています。"),
    ("\U00020000\U00020001a\U0001f600b\u2603c", "\U00020000 \U00020001 한국어 a\U0001f600b"),
]

# No file can hold these as lines, but a caller can pass them.
WITH_LINE_FEEDS = ["hyphen-\nated and\nbroken", "last-\n"]
