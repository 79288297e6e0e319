package auth

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sampleUsers = "# The web tier.\nuser default off\nuser app on >pässword ~app:* +@read (+set %W~log:*)\n"

func writeFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// asSaved returns text as various editors save it.
func asSaved(t testing.TB, text string) []string {
	t.Helper()
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return []string{
		text, utf16, "\ufeff" + text, strings.TrimSuffix(text, "\n"), "\n \n" + text + "\n\n",
		strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, "\n", " \t\n"),
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for _, text := range asSaved(t, "two wörds\n") {
		if got, err := ReadSecretFile(writeFile(t, text)); got != "two wörds" || err != nil {
			t.Errorf("%q read as %q, %v", text, got, err)
		}
	}
	want := fmt.Sprint(open(t, Config{File: writeFile(t, sampleUsers)}).Users())
	for _, text := range asSaved(t, sampleUsers) {
		a := open(t, Config{File: writeFile(t, text)})
		if got := fmt.Sprint(a.Users()); got != want || a.Login(Peer{}, []byte("app"), []byte("pässword")) == nil {
			t.Errorf("%q read as %s", text, got)
		}
	}
}

func TestBadSecretFiles(t *testing.T) {
	for text, want := range map[string]string{"\n": "is empty", "a\nhunter2": ":2: a second line", "h\x00i\x00": "NUL"} {
		if _, err := ReadSecretFile(writeFile(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestBadACLFileChangesNothing(t *testing.T) {
	path := writeFile(t, sampleUsers)
	a := open(t, Config{File: path})
	before := fmt.Sprint(a.Users())
	for text, want := range map[string]string{
		"user a on\nhunter2":  ":2: the line should start with user",
		"user a on hunter2":   ":1: word 4: Syntax error",
		"user a <hunter2":     ":1: word 3: The password",
		"user a +gte":         `:1: "+gte": Unknown command`,
		"user\u00a0a on":      "U+00A0",
		"user a\n\nuser a on": ":3: Duplicate user",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		err := a.Load()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
		if after := fmt.Sprint(a.Users()); after != before {
			t.Errorf("%q left %s", text, after)
		}
	}
}

func TestACLFileKeepsThePassword(t *testing.T) {
	for _, text := range []string{"user app on >x", "user default on nopass ~* +@all"} {
		a := open(t, Config{Password: "secret", File: writeFile(t, text)})
		if a.Admit(Peer{}) != nil || a.Login(Peer{}, nil, []byte("secret")) == nil {
			t.Errorf("%q: default is %s", text, a.User(DefaultUser))
		}
	}
}

func TestSaveAndLoad(t *testing.T) {
	a := open(t, Config{File: writeFile(t, sampleUsers)})
	kept := setUser(t, a, "kept", "on >x +get")
	if err := a.Save(); err != nil {
		t.Fatal(err)
	}
	saved := fmt.Sprint(a.Users())
	unsaved := setUser(t, a, "unsaved", "on")
	if err := a.Load(); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(a.Users()); got != saved || a.User("kept") != kept || !unsaved.Removed() {
		t.Errorf("loaded %s", got)
	}
}

// Whatever loads must be saved as a file that loads to the same users.
func FuzzACLFile(f *testing.F) {
	f.Add(sampleUsers)
	f.Add("user a ( ~a ) +select|1 -config|set &x %R~* nopass reset on")
	f.Fuzz(func(t *testing.T, text string) {
		users, err := parseUsers(strings.Split(text, "\n"), dialect{commands: catalog})
		if err != nil {
			return
		}
		for name, r := range users {
			user := &User{name: name}
			user.publish(r)
			line := user.String()
			again, err := parseUsers([]string{line}, dialect{commands: catalog})
			if err != nil {
				t.Fatalf("%q: %v", line, err)
			}
			if user.publish(again[name]); user.String() != line {
				t.Fatalf("%q became %q", line, user)
			}
		}
	})
}
