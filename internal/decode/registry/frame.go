package registry

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

type idKind string

const (
	// short and long ids have four and eight bytes, and do not say whether they are content or global ids.
	short   idKind = "short"
	long    idKind = "long"
	content idKind = "content"
	global  idKind = "global"
	guid    idKind = "guid"
)

// ID names a schema. The zero ID names none. Each of Confluent's contexts numbers its own schemas, so
// an ID includes the subject, and the same number on two topics makes two IDs.
type ID struct {
	kind    idKind
	number  uint64
	guid    [16]byte
	subject subject
}

func (id ID) String() string {
	if g := id.guid; id.kind == guid {
		return fmt.Sprintf("%x-%x-%x-%x-%x", g[:4], g[4:6], g[6:8], g[8:10], g[10:])
	}
	return strconv.FormatUint(id.number, 10)
}

// Part is a record's key or its value.
type Part struct{ name, confluent, global, content, encoding string }

// The parts of a record, by the headers that can name their schemas.
var (
	Key   = &Part{"key", "__key_schema_id", "apicurio.key.globalId", "apicurio.key.contentId", "apicurio.key.encoding"}
	Value = &Part{"value", "__value_schema_id", "apicurio.value.globalId", "apicurio.value.contentId", "apicurio.value.encoding"}
)

// Unframe returns the schema's id and the Avro bytes, or the zero ID for a message that is not
// framed. JSON never is, since it cannot begin with a zero byte.
func (p *Part) Unframe(topic string, message []byte, headers []kgo.RecordHeader) (id ID, payload []byte, err error) {
	for _, h := range headers {
		size := len(h.Value)
		switch h.Key {
		case p.global, p.content:
			if size != 8 {
				return ID{}, nil, fmt.Errorf("header %s does not have 8 bytes", h.Key)
			}
			id = ID{kind: global, number: binary.BigEndian.Uint64(h.Value)}
			if h.Key == p.content {
				id.kind = content
			}
		case p.confluent:
			if size == 17 && h.Value[0] == 1 {
				id = ID{kind: guid, guid: [16]byte(h.Value[1:])}
				continue
			}
			id, _ = cutPrefix(h.Value)
			if size != 5 || id.kind != short {
				return ID{}, nil, fmt.Errorf("header %s holds neither an id nor a GUID", h.Key)
			}
		case p.encoding:
			if string(h.Value) == "JSON" {
				return ID{}, nil, fmt.Errorf("%w: it is in Avro's JSON encoding; set the converter's apicurio.registry.avro.encoding to BINARY", ErrSetup)
			}
		}
	}
	payload = message
	if id.kind == "" {
		id, payload = cutPrefix(message)
	}
	if id.kind != "" {
		id.subject = subject{topic: topic, part: p}
	}
	return id, payload, nil
}

// cutPrefix takes off a zero byte and an id of four or eight bytes. Ids start at 1, so four more zero
// bytes can only begin a long id.
func cutPrefix(message []byte) (ID, []byte) {
	if len(message) < 5 || message[0] != 0 {
		return ID{}, message
	}
	n := int32(binary.BigEndian.Uint32(message[1:]))
	if n > 0 {
		return ID{kind: short, number: uint64(n)}, message[5:]
	}
	if n == 0 && len(message) >= 9 && binary.BigEndian.Uint64(message[1:]) > 0 {
		return ID{kind: long, number: binary.BigEndian.Uint64(message[1:])}, message[9:]
	}
	return ID{}, message
}
