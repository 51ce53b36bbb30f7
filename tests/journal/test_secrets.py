import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lifeloop.formats.secrets import BLANK, blank_secrets, blanked_ends, blanked_part

RANDOM = "Zq7Lm2Xv9Rt4Bn8Kw3Yh6Jd1Fs5Gc0PaUeIoT2x"
KEY_LINES = "\n".join([RANDOM + "AbCdEfGhIjKlMnOpQrStUvW+/"] * 25) + "\nQ9w=="
BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"
PREFIXES = ["sk-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-", "xoxb-", "AIza", "sk_live_"]
HEX = "3f786850e387550fdab836ed7e6dc881"
PASSWORD = "Tr4ck9mq"

# Each is a text with `§` for the secret, and the secret.
SECRETS = [
    *(("use § here", prefix + RANDOM) for prefix in [*PREFIXES, "npm_", "hf_", "pypi-Ag"]),
    *(
        ("use § here", prefix + RANDOM)
        for prefix in ["gldt-", "lin_api_", "dp.pt.", "hvb.", "glc_"]
    ),
    *(("use § here", prefix + HEX) for prefix in ["dapi", "SK", "shpss_", "pul-", "sntryu_"]),
    ("https://api.telegram.org/bot§/getMe", f"8123456789:AA{RANDOM[:33]}"),
    *((text, HEX) for text in ["<ApiKey>§</ApiKey>", "here is the token §", "private key §"]),
    *(
        (text, PASSWORD)
        for text in [
            "gh secret set DEPLOY --body §",
            "echo § | sudo -S ls",
            "| password | § |",
            "password:\n§",
            "mot de passe : §",
            "Passwort: §",
            "비밀번호: §",
        ]
    ),
    ("user:ada pw:§", "admin@123"),
    ("use § now", f"123456789012345|{RANDOM[:27]}"),
    ("export BUNDLE_ENTERPRISE__CONTRIBSYS__COM=§", "cafe1234:0badf00d"),
    ("use §.", f"glpat-{RANDOM}.01abc2def"),
    ("use §.", f"pat{RANDOM[:14]}.{HEX}{HEX}"),
    ("use § now", f"ab18Q~{RANDOM[:34]}"),
    ("https://corp.webhook.office.com/webhookb2/§ now", f"1a@2b/IncomingWebhook/{HEX}/3c"),
    ("hooks.slack.com/triggers/§", f"T01/22/{HEX}"),
    ("https://hooks.zapier.com/hooks/catch/§/", "1234567/ab3cd"),
    ("https://chat.example.org/hooks/§.", RANDOM),
    *((f"{name}=§", PASSWORD) for name in ["DBPASS", "PASS", "DB_PW", "dbpass", "PASSWORD_EU_2"]),
    ("DB_PASSWORD_PROD=§ make", "swordfish"),
    ("DB_PASSWORD=§", "{" + PASSWORD),
    ("DB_PASSWORD=§", "a\\" + PASSWORD),
    ("A=1\nMAIL_PASS=§\nB=2", "qwer tyui opas dfgh"),
    ("MAIL_PASS=§", f"some words {PASSWORD}"),
    ("DB_PASSWORD=§ python3", "swordfish"),
    ("shop:§@tcp(db)/shop", PASSWORD),
    ("define('DB_PASSWORD', '§');", "swordfish"),
    ("- name: ADMIN_PASSWORD\n  value: §\n", PASSWORD),
    ('<add key="ClearTextPassword" value="§" />', PASSWORD),
    ("ENV ADMIN_PASSWORD §\n", "swordfish"),
    ("datadog_key: §", HEX),
    ("data:\n  db: §\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  a: b\n", "c3dvcmQ="),
    ("My password is §.", "swordfish"),
    ("my password is §", "Summer!"),
    ("dbPasswordProd: '§'", "swordfish"),
    ("https://maker.ifttt.com/trigger/door/with/key/§", RANDOM),
    ("my password is §", "correct-horse-battery"),
    ("the password is §, I think", "48151623"),
    ('the password is "§" for now', "two words"),
    ("the password for the test box is §.", PASSWORD),
    ("change the password to § today", PASSWORD),
    ("machine host login ada password §", PASSWORD),
    ("the token is § now", RANDOM[:12]),
    ("令牌§在这里", "ghp_" + RANDOM),
    ('"line\\n§"', "ghp_" + RANDOM),
    ("id §.", "AKIA" + RANDOM[:16].upper()),
    ("cookie §;", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
    ("postgres://ada:§@db/app", "hunter2"),
    ("https://ada:§@host/@scope/x", "p@ss"),
    ("redis://:§@cache:6379", "ab/cd"),
    ("curl -H 'Authorization: Bearer §' host", "abcdefghij"),
    ("curl -s -u ada:§ host", "hunter2"),
    ("mysql -u root -p§ app", "hunter2"),
    ("DB_PASSWORD=§ make test", "swordfish"),
    ("export PGPASSWORD='§'", "two words"),
    ("DB_PASS=§", "swordfish"),
    ("AWS_SECRET_ACCESS_KEY=§", "wJal/K7MDENG+bPx" + RANDOM),
    ("aws_secret_access_key = §\n", RANDOM),
    ('{"api_key": "§", "n": 1}', RANDOM),
    ('{\\"password\\": \\"§\\"}', "hunter2"),
    ("clientSecret: '§',", RANDOM),
    ('password = "§"', "swordfish"),
    ('password: str = "§"', "swordfish"),
    ('os.environ["API_TOKEN"] = "§"', RANDOM),
    ("  password: §\n  port: 5", "swordfish"),
    ("password=§ and more", "correct_horse_battery"),
    ("password=§", "MyPassword"),
    ("PASSWORD=§", "a&b;c(d)!"),
    ("Server=db;Pwd=§;Database=app", "hunter2"),
    ("https://host/?access_token=§&page=2", RANDOM),
    ("deploy --token § --force", RANDOM),
    ("login --password=§", "swordfish"),
    ("login --password § --user ada", "swordfish"),
    ("my password is § by the way", "hunter2"),
    ("数据库密码是§不要外传", "hunter2"),
    ("STRIPE_KEY=§", RANDOM),
    ('export MAPS_KEY="§"', "3f786850e387550fdab836ed7e6dc881"),
    ("APP_KEY=base64:§", RANDOM + "="),
    ("DB_PASSWORD_PROD=§", RANDOM),
    ("API_KEY_2=§", RANDOM),
    ('"auth": "§"', RANDOM + "=="),
    ("Authorization: §", RANDOM),
    ("Cookie: session=§; theme=dark", RANDOM),
    ("https://host/map?key=§&zoom=2", RANDOM),
    ("aws configure set aws_secret_access_key §", RANDOM),
    ("define('DB_PASSWORD', '§');", RANDOM),
    ("**Password:** §", RANDOM),
    ("password:\n  §", RANDOM),
    ("password=§", "pä'sswort1"),
    ("https://§@host/a.git", RANDOM),
    ("smtp://ada@example.org:§@host", "hunter2"),
    ("curl host \\\n  -u ada:§", "hunter2"),
    ("docker login -u ada -p § host", "hunter2"),
    ("redis-cli -h cache -a § ping", "hunter2"),
    ("CREATE USER ada WITH PASSWORD '§';", "hunter2"),
    ("CREATE USER ada IDENTIFIED BY '§';", "hunter2"),
    ("<password>§</password>", "hunter2"),
    ("bot §", "123456789:AA" + RANDOM),
    ("next=x%3D§", "ghp_" + RANDOM),
    ("\x1b[32m§\x1b[0m", "ghp_" + RANDOM),
    ("\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=§", "hunter2"),
    ("İ password=§", "hunter2"),
    (f"{BEGIN}§{END}\nthanks", f"\n{KEY_LINES}\n"),
    (f'"{BEGIN}§{END}"', f"\n{KEY_LINES}\n".replace("\n", "\\n")),
    (f"{BEGIN}§\nand then it stops", f"\n{KEY_LINES[:230]}"),
    (f"§{END}", f"{KEY_LINES}\n"),
]
ORDINARY = [
    '{"stepId": "pw:api@22"}',
    "1700000000000000|550e8400-e29b-41d4-a716-446655440000",
    "{ publicKey: Uint8Array, privateKey: Uint8Array }",
    'headers={"X-Api-Key": RADARR_API_KEY}, timeout=5',
    'echo "${TOKEN:0:30}..."',
    "--use-env   Use env token (default account only)",
    "| password | varchar(255) |",
    "password:\nrequired: true",
    "password = input()",
    'password = getpass.getpass("Password: ")',
    "connect(user=user, password=password)",
    "connect(password=args.password, token=self._token)",
    "connect(password=db_password)",
    "connect(password=pw2)",
    "self.password=password",
    "def login(password: str, token: Optional[str] = None):",
    "    password: SecretStr",
    "token = tokens[0]",
    "token = next_token",
    'token = "("',
    "if password == other:",
    'API_KEY = os.environ["API_KEY"]',
    'API_KEY=os.getenv("API_KEY")',
    "SECRET_KEY = settings.SECRET_KEY",
    "export TOKEN=$GITHUB_TOKEN",
    "token: ${{ secrets.GITHUB_TOKEN }}",
    "the token expired",
    "The token is expired, and the password is wrong.",
    "the password is stored in the vault",
    "the token is base64-encoded",
    "the password is SHA-256 hashed",
    "Error: invalid password: authentication failed",
    "SyntaxError: Unexpected token: identifier",
    "max_tokens=4096 max_token=100000",
    "--- PASS: TestExport (0.00s)",
    "PWD=/home/ada/project OLDPWD=/tmp",
    "commit 3f786850e387550fdab836ed7e6dc881de23001b",
    "550e8400-e29b-41d4-a716-446655440000",
    "task-runner-for-the-whole-project-v2 sk-learn-compatible-estimator",
    "http://localhost:8080/users/ada@example.org git@github.com:a/b.git",
    "postgres://ada:${PASSWORD}@db/app",
    "docker login --password-stdin",
    "add a --password flag to the command",
    "pytest tests/test_token.py::test_password -k token",
    "FAILED tests/test_auth.py::test_token::test_expiry - assert 1 == 2",
    "mkdir -p build && mysql -p app",
    f"it starts with {BEGIN} and so on",
    "PWD=/srv2/app OLDPWD=/data1",
    "docker run --name mysql -p3306:3306 mysql",
    "find /var/lib/mysql -print",
    "git checkout sk-1234-fix-the-login-button",
    'fetch(url, {credentials: "same-origin"})',
    '{"password": "Enter your password"}',
    "password = self.password2",
    "max_token=100000000 first_pass=1234",
    "Authorization: token handling is broken",
    "Authorization: Bearer YOUR_TOKEN",
    "--- PASS: TestOAuth2TokenRefreshV2 (0.00s)",
    "PASS src/components/Base64Input.test.tsx",
    "cache key: 3f786850e387550fdab836ed7e6dc881de23001b",
    "pip install git+ssh://git@host:org/repo.git@v1",
    "密码是必填项",
    "the token is base64url encoded",
    "the secret is HS256 signed, and the API key is per/user",
    "the password is argon2id hashed",
    "the password is 12 characters, or the password is 128-bit",
    "the password is `user.password`",
    "my password is encrypted.",
    "my password is different from yours",
    "the password for staging is elsewhere",
    "send the password to user/settings",
    "git switch sk-77-mend-the-exporter-crash-v2",
    "PASSWORD_MIN_LENGTH=12 PASSWORD_FILE=db1.txt PASSWORD_HASHER=argon2id",
    "TOKEN_LIMIT=100000000 PASSWORD_RESET=enabled",
    "PASS=0 BYPASS=everything PASS=$((PASS+1))",
    "PASS: test_export_v2",
    "read /etc/passwd attempt=12",
    "my password is wrong!",
    "it checks the password auth/login.py:42 reads",
    "API_KEY=your_api_key",
    'names = ["DB_PASSWORD", "DB_USER2"]',
    f"cache_key = {HEX}",
    "an API key: https://example.org/docs/keys",
    f"https://example.org/acme/webhook/commit/{HEX}",
    "https://example.org/docs/hooks/getting-started-with-v2",
    "kind: SecretStore\ndata:\n  name: vault\n",
]


@pytest.mark.parametrize(("text", "secret"), SECRETS, ids=lambda text: ascii(text[:30]))
def test_a_secret_is_blanked_and_nothing_else(text, secret):
    assert blank_secrets(text.replace("§", secret)) == text.replace("§", BLANK)


@pytest.mark.parametrize("text", [text for text, _ in SECRETS], ids=ascii)
def test_blanking_twice_changes_nothing(text):
    assert blank_secrets(text.replace("§", BLANK)) == text.replace("§", BLANK)


@pytest.mark.parametrize("text", ORDINARY, ids=ascii)
def test_prose_and_code_stay_word_for_word(text):
    assert blank_secrets(text) == text


@given(st.sampled_from(SECRETS), st.data())
def test_no_cut_leaves_a_piece_of_a_secret(case, data):
    before, after = case[0].split("§")
    secret = case[1]
    text = before + secret + after
    cut = len(before) + data.draw(st.integers(1, len(secret) - 1))
    assert blanked_part(text, 0, cut) == before + BLANK
    assert blanked_part(text, cut, len(text)) == BLANK + after


def test_a_key_longer_than_the_margin_does_not_leak_from_a_long_text():
    kept = blanked_ends(f"start\n{BEGIN}\n{KEY_LINES[:-5] * 50}{END}\nend", 2000)
    assert RANDOM[:8] not in kept
    assert kept.endswith("\nend")


def test_a_cut_between_a_name_and_the_line_of_its_value_leaks_nothing():
    text = "filler\n" * 500 + f"- name: DB_PASSWORD\n  value: {PASSWORD}"
    assert blanked_ends(text, 2 * len(PASSWORD)).endswith(f"…]\n{BLANK}")


def test_colour_codes_around_a_secret_take_little_memory():
    text = "\x1b[32mok\x1b[0m and so on\n" * 20_000 + f"PASSWORD={PASSWORD}"
    blank_secrets(text[-100:])  # Compiles the patterns.
    tracemalloc.start()
    try:
        assert blank_secrets(text).endswith(BLANK)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10 * len(text)


@pytest.mark.parametrize(
    "unit",
    [
        "key-",
        "key a",
        "\x1b[m",
        "sk-",
        "eyJ",
        "://a:@",
        "://a:",
        "password=",
        "token='",
        "pwd ",
        "curl ",
        "bearer ",
        BEGIN,
        f"Comment: {BEGIN}\n",
        "key1-",
        "session=a1",
        "password for a ",
        "kind: Secret\ndata:\n",
        "://a/hooks/",
    ],
)
def test_a_repeated_hint_is_no_trap(unit):
    """In quadratic time, this would run into the suite's timeout."""
    text = "start " + unit * (600_000 // len(unit))
    assert blank_secrets(text).startswith("start ")
