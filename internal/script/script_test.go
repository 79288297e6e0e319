package script

import (
	"errors"
	"log/slog"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	lua "github.com/yuin/gopher-lua"
)

var errTooLong = errors.New("too long")

// A fakeHost answers each command with its last argument, as RESP.
type fakeHost struct {
	checksLeft int // stands in for time
	calls      []string
}

func (h *fakeHost) Call(args [][]byte, _ bool) ([]byte, int, error) {
	for _, arg := range args[:len(args)-1] {
		h.calls = append(h.calls, string(arg))
	}
	return args[len(args)-1], 0, nil
}

func (h *fakeHost) Permitted([][]byte) (bool, error) { return true, nil }

func (h *fakeHost) Continue(time.Duration) error {
	if h.checksLeft--; h.checksLeft < 0 {
		return errTooLong
	}
	return nil
}

const testMemory = 8 << 20

func newTestMachine() *machine { return newMachine(slog.New(slog.DiscardHandler), "7.2.0") }

func evaluate(m *machine, host *fakeHost, source string) (string, error) {
	s, err := Compile(source)
	if err != nil {
		return "-ERR " + err.Error() + "\r\n", nil
	}
	out, err := m.run(nil, &Request{Script: s, Host: host, MaxMemory: testMemory, Keys: [][]byte{[]byte("k")}})
	return strings.ReplaceAll(string(out), string(s.Digest[:]), "SHA"), err
}

func expect(t *testing.T, m *machine, source, want string) {
	t.Helper()
	if got, err := evaluate(m, &fakeHost{checksLeft: 1 << 30}, source); got != want || err != nil {
		t.Errorf("%.200s\n got %q, %v\nwant %q", source, got, err, want)
	}
}

// One machine runs them all, so a script that left anything behind would show.
func TestLanguage(t *testing.T) {
	text, err := os.ReadFile("testdata/language.txt")
	if err != nil {
		t.Fatal(err)
	}
	m := newTestMachine()
	for _, entry := range strings.Split(string(text), "\n> ")[1:] {
		source, rest, _ := strings.Cut(entry, "\n< ")
		quoted, _, _ := strings.Cut(rest, "\n")
		want, err := strconv.Unquote(`"` + quoted + `"`)
		if err != nil {
			t.Fatal(err)
		}
		expect(t, m, source, want)
	}
}

func TestNothingOutlivesARun(t *testing.T) {
	m := newTestMachine()
	expect(t, m, `KEYS[2]='x' KEYS.y=1 setmetatable(ARGV,{__index=function() return 1 end})
		cjson.encode_number_precision(2) math.randomseed(1) redis.setresp(3)`, "$-1\r\n")
	expect(t, m, `local r=math.random() math.randomseed(1)
		return {#KEYS,type(KEYS.y),type(ARGV[1]),cjson.encode(1.234),r==math.random()}`,
		"*5\r\n:1\r\n$3\r\nnil\r\n$3\r\nnil\r\n$5\r\n1.234\r\n$-1\r\n")
}

func TestRepliesBecomeLuaValues(t *testing.T) {
	m := newTestMachine()
	for reply, want := range map[string]string{
		`+OK\r\n`:                         `{"ok":"OK"}`,
		`-ERR no\r\n`:                     `{"err":"ERR no"}`,
		`*3\r\n:-1\r\n$1\r\na\r\n$-1\r\n`: `[-1,"a",false]`,
		`*2\r\n*-1\r\n-ERR no\r\n`:        `[false,{"err":"ERR no"}]`,
		`%1\r\n$1\r\na\r\n,1.5\r\n`:       `{"map":{"a":{"double":1.5}}}`,
		`~1\r\n$1\r\na\r\n`:               `{"set":{"a":true}}`,
		`*3\r\n#f\r\n_\r\n(12\r\n`:        `[false,null,{"big_number":"12"}]`,
		`=6\r\ntxt:hi\r\n`:                `{"verbatim_string":{"format":"txt","string":"hi"}}`,
	} {
		expect(t, m, `return {ok=cjson.encode(redis.pcall('`+reply+`'))}`, "+"+want+"\r\n")
	}
}

func TestNumbersReachCommandsWhole(t *testing.T) {
	host := &fakeHost{}
	if _, err := evaluate(newTestMachine(), host, `redis.call(math.ceil(-0.5),2^53-1,1e15,0.1,1/3,'+OK\r\n')`); err != nil {
		t.Fatal(err)
	}
	if got, want := strings.Join(host.calls, " "), "0 9007199254740991 1000000000000000 0.1 0.3333333333333333"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestShebang(t *testing.T) {
	s, err := Compile("#!lua flags=no-writes,allow-oom\r\nreturn 1")
	if err != nil || s.Flags != Declared|NoWrites|AllowOOM {
		t.Errorf("got %+v, %v", s, err)
	}
	m := newTestMachine()
	expect(t, m, "#!lua flags=\nerror('x')", "-ERR user_script:2: x script: SHA, on @user_script:2.\r\n")
	expect(t, m, "#!lua flags=x\n", "-ERR Unexpected flag in script shebang: x\r\n")
	expect(t, m, "#!lua a=b\n", "-ERR Unknown lua shebang option: a=b\r\n")
	expect(t, m, "#!js\n", "-ERR Unexpected engine in script shebang: #!js\r\n")
	expect(t, m, "#!lua", "-ERR Invalid script shebang\r\n")
}

func TestLayout(t *testing.T) {
	ours, theirs := reflect.TypeFor[tableParts](), reflect.TypeFor[lua.LTable]()
	if ours.Size() != theirs.Size() {
		t.Fatal("lua.LTable has changed size")
	}
	for field := range ours.Fields() {
		if f, _ := theirs.FieldByName(field.Name); f.Type != field.Type || f.Offset != field.Offset {
			t.Errorf("lua.LTable has changed field %s", field.Name)
		}
	}
	l := lua.NewState(lua.Options{SkipOpenLibs: true})
	l.Push(lua.LTrue)
	if got := registers(l); len(got) != 1 || got[0] != lua.LTrue {
		t.Errorf("the registers are %v", got)
	}
}

// FuzzRun looks for source that crashes the compiler or the interpreter.
func FuzzRun(f *testing.F) {
	for _, seed := range []string{
		`local t={1,x=2,[99]=3} for k,v in pairs(t) do t[k]=v..k end return t`,
		`return {('a(b)'):gsub('(%b())','%1'),string.format('%5.2s',1),struct.unpack('>Bc0','\1a')}`,
		`return cmsgpack.unpack(cmsgpack.pack(cjson.decode('{"a":[1,"\\u00e9"]}')))`,
		`return pcall(coroutine.wrap(function(...) local a,b=... a,b=b,a coroutine.yield(a or b) end),1)`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if strings.Contains(source, "redis") {
			t.Skip("the fake host would answer with broken RESP")
		}
		m := newTestMachine()
		if _, err := evaluate(m, &fakeHost{checksLeft: 100}, source); m.broken {
			t.Fatal(err)
		}
	})
}

func BenchmarkRun(b *testing.B) {
	s, err := Compile(`if redis.call('get',KEYS[1],'$1\r\nv\r\n')==ARGV[1] then return redis.call('del',KEYS[1],':1\r\n') end`)
	if err != nil {
		b.Fatal(err)
	}
	host, runner := &fakeHost{}, NewRunner(slog.Default(), "7.2.0")
	req := &Request{Script: s, Host: host, MaxMemory: testMemory, Keys: [][]byte{[]byte("lock")}, Args: [][]byte{[]byte("v")}}
	var out []byte
	b.ReportAllocs()
	for b.Loop() {
		host.calls = host.calls[:0]
		if out, err = runner.Run(out[:0], req); err != nil {
			b.Fatal(err)
		}
	}
}
