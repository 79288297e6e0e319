package memcache

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"testing"

	"github.com/tandemcache/tandem/internal/auth"
	"github.com/tandemcache/tandem/internal/transcript"
	"github.com/tandemcache/tandem/internal/wire"
)

func TestTranscripts(t *testing.T) {
	loopback := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	for folder, config := range map[string]auth.Config{
		"open":     {},
		"password": {Password: "open sesame"},
		"trusted":  {Password: "open sesame", MemcacheTrust: loopback},
	} {
		t.Run(folder, func(t *testing.T) {
			transcript.Run(t, "testdata/"+folder+"/*.txt", transcript.Dialect{
				Shorthand: packetShorthand,
				Frontend: func(t testing.TB, rig *transcript.Rig) wire.Frontend {
					return New(rig.Hub, newAuthority(t, config), Options{MaxItemSize: 4000})
				},
			})
		})
	}
}

// newAuthority adds a user who may only use keys under app:, and one who may only read.
func newAuthority(t testing.TB, config auth.Config) *auth.Authority {
	t.Helper()
	a, err := auth.New(config)
	if err == nil {
		err = a.SetUser("app", "on", ">pw", "~app:*", "+@all", "-@dangerous")
	}
	if err == nil {
		err = a.SetUser("reader", "on", ">pw", "~*", "+get", "+info")
	}
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// packetShorthand spells binary packets: $ is a request and = a response, each
// as "opcode|status|cas|extras|key|value", from which trailing fields may be
// left out. Numbers and extras are in hex.
func packetShorthand(marker byte, text string) (data []byte, send bool, err error) {
	fields := append(strings.Split(text, "|"), make([]string, 5)...)
	var numbers [3]uint64
	for i := range numbers {
		if numbers[i], err = strconv.ParseUint("0"+fields[i], 16, 64); err != nil {
			return nil, false, err
		}
	}
	extras, err := hex.DecodeString(strings.ReplaceAll(fields[3], " ", ""))
	if err != nil || marker != '$' && marker != '=' {
		return nil, false, fmt.Errorf("bad packet %q", text)
	}
	value, err := transcript.Unescape(fields[5])
	data = []byte(packet(byte(numbers[0]), numbers[2], string(extras), fields[4], string(value)))
	if marker == '=' {
		data[0], data[7] = magicResponse, byte(numbers[1])
	}
	return data, marker == '$', err
}

func packet(opcode byte, cas uint64, extras, key, value string) string {
	header := binary.BigEndian.AppendUint16([]byte{magicRequest, opcode}, uint16(len(key)))
	header = binary.BigEndian.AppendUint32(append(header, byte(len(extras)), 0, 0, 0), uint32(len(extras+key+value)))
	return string(binary.BigEndian.AppendUint64(append(header, "opaq"...), cas)) + extras + key + value
}
