package auth

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileSize = 16 << 20

// readLines returns a text file's lines without their endings, whichever
// system saved it.
func readLines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileSize+1))
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than 16 MiB", path)
	}
	if strings.Contains(string(text), "\x00") {
		return nil, fmt.Errorf("%s holds NUL bytes: save it as UTF-8 text", path)
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n"), nil
}

// ReadSecretFile returns the one line of a password file that is not blank,
// without the blanks around it.
func ReadSecretFile(path string) (string, error) {
	lines, err := readLines(path)
	if err != nil {
		return "", err
	}
	secret := ""
	for i, line := range lines {
		line = strings.Trim(line, " \t")
		if line != "" && secret != "" {
			return "", fmt.Errorf("%s:%d: a second line; the file must hold the secret alone", path, i+1)
		}
		secret += line
	}
	if secret == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return secret, nil
}

// File returns the path of the ACL file, which is empty if there is none.
func (a *Authority) File() string { return a.config.File }

// Load replaces all users by those of the ACL file. After an error nothing has
// changed. Errors give a line number and quote nothing that could be a password.
func (a *Authority) Load() error {
	lines, err := readLines(a.config.File)
	if err != nil {
		return err
	}
	loaded, err := parseUsers(lines, dialect{a.config.Commands, a.OpenChannels()})
	if err != nil {
		return fmt.Errorf("%s:%w", a.config.File, err)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if loaded[DefaultUser] == nil {
		loaded[DefaultUser] = defaultRules()
	}
	// A file must not silently take away the password that was asked for.
	if r := loaded[DefaultUser]; a.config.Password != "" && len(r.passwords) == 0 {
		if loaded[DefaultUser], err = r.with(passwordRules(a.config.Password), a.dialect()); err != nil {
			return err
		}
	}
	for name, user := range a.users {
		if loaded[name] == nil {
			user.remove()
			delete(a.users, name)
		}
	}
	for name, r := range loaded {
		a.install(name, r)
	}
	return nil
}

func parseUsers(lines []string, d dialect) (map[string]*rules, error) {
	users := map[string]*rules{}
	for i, line := range lines {
		words := splitWords(line)
		if len(words) == 0 || words[0][0] == '#' {
			continue
		}
		if err := parseUser(users, words, d); err != nil {
			if at := strings.IndexFunc(line, isUnseen); at >= 0 {
				err = fmt.Errorf("%w (the line has the invisible character %U)", err, []rune(line[at:])[0])
			}
			return nil, fmt.Errorf("%d: %w", i+1, err)
		}
	}
	return users, nil
}

// isUnseen finds what a copy from a web page or a terminal leaves, such as a no-break space.
func isUnseen(r rune) bool { return r != '\t' && !strconv.IsPrint(r) }

func parseUser(users map[string]*rules, words []string, d dialect) error {
	if len(words) < 2 || !strings.EqualFold(words[0], "user") {
		return errors.New("the line should start with user keyword followed by the username")
	}
	name := words[1]
	if err := checkName(name); err != nil {
		return err
	}
	if users[name] != nil {
		return ruleError(fmt.Sprintf("Duplicate user '%s' found", strings.Trim(strconv.Quote(name), `"`)))
	}
	if len(users) >= maxUsers {
		return errTooManyUsers
	}
	r, err := d.newRules().with(words[2:], d)
	if modifier, ok := errors.AsType[*modifierError](err); ok {
		// Any other word may be a password that lacks its mark.
		if errors.Is(modifier.cause, errUnknownCommand) && modifier.rule[0] != '(' {
			return fmt.Errorf("%q: %w", clip(modifier.rule), modifier.cause)
		}
		return fmt.Errorf("word %d: %w", wordNumber(words, modifier.rule), modifier.cause)
	}
	users[name] = r
	return err
}

// wordNumber finds where on its line a rule starts, counting from 1.
func wordNumber(words []string, rule string) int {
	first, _, _ := strings.Cut(rule, " ")
	return 3 + slices.Index(words[2:], first)
}

// Save writes all users to the ACL file, replacing it in one step.
func (a *Authority) Save() error {
	var text strings.Builder
	for _, user := range a.Users() {
		text.WriteString(user.String() + "\n")
	}
	return renameio.WriteFile(a.config.File, []byte(text.String()), 0o600)
}
