<?xml version="1.0" encoding="UTF-8" standalone="yes"?>
<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" xmlns:r="http://schemas.openxmlformats.org/officeDocument/2006/relationships">
  <w:body>
    <w:p>
      <w:pPr><w:jc w:val="center"/></w:pPr>
      <w:bookmarkStart w:id="0" w:name="top"/>
      <w:r><w:rPr><w:b/><w:sz w:val="36"/></w:rPr><w:t>A day in the garden</w:t></w:r>
      <w:bookmarkEnd w:id="0"/>
    </w:p>
    <w:p>
      <w:r><w:t xml:space="preserve">The </w:t></w:r>
      <w:r><w:rPr><w:b/></w:rPr><w:t>old m</w:t></w:r>
      <w:proofErr w:type="spellStart"/>
      <w:r w:rsidR="00A1B2C3"><w:rPr><w:b/><w:lang w:val="en-GB"/></w:rPr><w:t>an</w:t></w:r>
      <w:proofErr w:type="spellEnd"/>
      <w:r><w:t xml:space="preserve"> reads </w:t></w:r>
      <w:hyperlink r:id="rId1"><w:r><w:rPr><w:color w:val="0000FF"/><w:u w:val="single"/></w:rPr><w:t>a long book</w:t></w:r></w:hyperlink>
      <w:r><w:rPr><w:vertAlign w:val="superscript"/></w:rPr><w:footnoteReference w:id="2"/></w:r>
      <w:r><w:t xml:space="preserve"> every day.</w:t><w:br/><w:t>Then he sleeps.</w:t></w:r>
    </w:p>
    <w:p>
      <w:r><w:t xml:space="preserve">The water is </w:t></w:r>
      <w:commentRangeStart w:id="1"/>
      <w:r><w:t>cold</w:t></w:r>
      <w:commentRangeEnd w:id="1"/>
      <w:r><w:commentReference w:id="1"/></w:r>
      <w:r><w:t xml:space="preserve"> in </w:t></w:r>
      <w:r><w:fldChar w:fldCharType="begin"/></w:r>
      <w:r><w:instrText xml:space="preserve"> HYPERLINK "https://example.org/lake" </w:instrText></w:r>
      <w:r><w:fldChar w:fldCharType="separate"/></w:r>
      <w:r><w:rPr><w:u w:val="single"/></w:rPr><w:t>the lake</w:t></w:r>
      <w:r><w:fldChar w:fldCharType="end"/></w:r>
      <w:r><w:t>.</w:t></w:r>
    </w:p>
    <w:tbl>
      <w:tblPr><w:tblW w:w="4000" w:type="dxa"/></w:tblPr>
      <w:tblGrid><w:gridCol w:w="4000"/></w:tblGrid>
      <w:tr><w:tc><w:p><w:r><w:t>The cat &amp; the dog</w:t></w:r></w:p></w:tc></w:tr>
    </w:tbl>
    <w:p/>
    <w:sectPr>
      <w:headerReference w:type="default" r:id="rId2"/>
      <w:footerReference w:type="default" r:id="rId3"/>
    </w:sectPr>
  </w:body>
</w:document>
