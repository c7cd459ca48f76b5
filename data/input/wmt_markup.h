#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "data/input/line_reader.h"

// Reads the segments of test sets in WMT's SGML, in the mteval XML of NIST and IWSLT, and in the
// XML that WMT has used since 2021. The first is not well-formed, so no XML parser can read it.
namespace onmt {

// Which text to take from WMT's XML, where a document holds them all. The other forms have one.
enum class WmtPart : std::uint8_t { source, reference, hypothesis };

// Digests of the ids of the documents that have been read so far.
struct WmtDocuments {
  std::string file;
  std::uint64_t in_any_order = 0;
  std::uint64_t in_order = 0;
};
using SharedWmtDocuments = std::shared_ptr<const WmtDocuments>;

// Returns null unless a reader that is yet to be read starts with such markup. If it does, it is
// replaced by one that gives a line for each segment. Of WMT's XML, it takes each document's first
// text of that part, and leaves out the test suites, which have no reference.
SharedWmtDocuments unwrap_if_wmt(LineReader& reader, WmtPart part, OnInvalid on_invalid);

// Segments pair up by position, so this throws DataError if two files that have been read to their
// ends had the same documents in another order. Either may be null.
void require_same_order(const SharedWmtDocuments& one, const SharedWmtDocuments& other);

// For the log.
inline constexpr std::string_view kWmtFinding =
    "the segments of a WMT test set, without test suites";

}  // namespace onmt
