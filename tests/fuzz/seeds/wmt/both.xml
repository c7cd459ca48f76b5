<?xml version="1.0"?>
<dataset><doc id="a" testsuite="t"><src><seg/></src></doc><doc id="b"><src><seg id="1">a &amp; &#x41;</seg></src>
<ref><seg>b
c</seg></ref><hyp><seg>d</seg></hyp></doc></dataset>
