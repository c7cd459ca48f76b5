<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<w:comments xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">
  <w:comment w:id="1" w:author="Anna"><w:p><w:r><w:t>Is this true?</w:t></w:r></w:p></w:comment>
</w:comments>
