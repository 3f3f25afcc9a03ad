# cmake -Dsymbol=NAME -Dfile=FILE -Dsource=SOURCE -P embed-source.cmake writes the C source for trimtab_embed.
# The digest is there for compiler caches, which do not see what the assembler reads.
file(SHA256 "${file}" digest)
file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
__asm__(
    "/* @digest@ */\n"
    ".pushsection .rodata\n"
    ".balign 64\n"
    ".global @symbol@\n"
    ".hidden @symbol@\n"
    "@symbol@:\n"
    ".incbin \"@file@\"\n"
    ".byte 0\n"
    ".popsection\n");
]])
file(TOUCH "${source}")
