// unpack-parquet FILE writes each row of a Parquet file as a line of JSON. It has the columns of
// text, under dotted names such as translation.en. See data/input/unpacker_process.h.

#include <fmt/format.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/schema.h>

#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

// Bytes that are not UTF-8 pass through, since on_invalid decides about them.
void append_quoted(std::string_view text, std::string& line) {
  line += '"';
  for (const char byte : text) {
    if (byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ') {
      line += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      line += byte;
    }
  }
  line += '"';
}

struct Column {
  int index;
  std::string key;  // In quotes.
  std::shared_ptr<parquet::ColumnReader> reader;
};

std::vector<Column> text_columns(const parquet::SchemaDescriptor& schema) {
  std::vector<Column> columns;
  for (int index = 0; index < schema.num_columns(); ++index) {
    const parquet::ColumnDescriptor& column = *schema.Column(index);
    if (column.physical_type() != parquet::Type::BYTE_ARRAY || column.max_repetition_level() > 0 ||
        !column.logical_type()->is_string())
      continue;
    append_quoted(column.path()->ToDotString(), columns.emplace_back(Column{.index = index}).key);
  }
  if (columns.size() >= 2) return columns;
  throw std::runtime_error("it has fewer than two columns of text, not counting lists of text");
}

void append_next_value(const Column& column, std::string& line) {
  parquet::ByteArray value;
  std::int16_t definition = 0;
  std::int64_t values = 0;
  auto& reader = dynamic_cast<parquet::ByteArrayReader&>(*column.reader);
  if (reader.ReadBatch(1, &definition, nullptr, &value, &values) != 1)
    throw std::runtime_error("a column ends early; fetch the file again");
  if (values == 0) {
    line += "null";
  } else {
    append_quoted({reinterpret_cast<const char*>(value.ptr), value.len}, line);
  }
}

void write_rows(const std::string& path) {
  // This holds one page of each column at a time, and not a whole group of rows.
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_page_checksum_verification(true);
  const auto file = parquet::ParquetFileReader::OpenFile(path, /*memory_map=*/false, properties);
  std::vector<Column> columns = text_columns(*file->metadata()->schema());
  std::string line;
  for (int index = 0; index < file->metadata()->num_row_groups(); ++index) {
    const auto group = file->RowGroup(index);
    for (Column& column : columns) column.reader = group->Column(column.index);
    for (std::int64_t rows = group->metadata()->num_rows(); rows > 0 && std::cout; --rows) {
      line.clear();
      for (const Column& column : columns) {
        line.append(line.empty() ? "{" : ",").append(column.key) += ':';
        append_next_value(column, line);
      }
      std::cout << line << "}\n";
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::ios::sync_with_stdio(false);
    if (argc != 2) throw std::runtime_error("usage: unpack-parquet FILE");
    write_rows(argv[1]);
    return std::cout.flush() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << std::string(error.what()).substr(0, 1000);
    return 1;
  }
}
